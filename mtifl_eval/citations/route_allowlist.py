"""The routes that stay open to a user who has hidden PMIDs but no unfinished blind work.

Every other route is closed to that user, unless its view is marked `@open_while_blind`. Add a route
only if tests/test_every_page.py, which requests each one, finds no hidden citation in it.
"""

# URL names by namespace. These show counts, forms or redirects.
_WITHOUT_CITATIONS = {
    "accounts": "audit",
    "citations": "batches choices upload template confirm cancel remove rename",
    "comparisons": "list new detail change breakdown group reasons fixes levels builders "
    "unresolved send rename new_lineup lineup change_lineup rename_lineup",
    "findings": "review",
    "jobs": "list detail cancel retry",
    "mesh": "index fetch upload use remove check_tags",
    "monitoring": "home start report flags flag acknowledge review survey settings",
    "profiles": "list new detail rename change journal",
    "pubmed": "run_query pause_query delete_query rename_query",
    "rating": "new journal_counts edit rename delete set_detail set_truncation add_practice",
    "results": "uploads remove_upload rename_upload "
    "study study_differences study_roy study_raters study_design "
    "upload upload_differences upload_roy upload_raters upload_design",
    "review": "new_analysis new_audit new_heading new_screening new_grading",
    "sampling": "list new rename delete",
    "sources": "rename rename_model",
    "suggestions": "models train genes remove_genes model delete run new_experiment score "
    "experiment rename_experiment",
    "summaries": "default detail rename change headings journals journal",
    "v1": "get_job list_comparisons get_comparison list_flags",
}
# These list citations and omit the hidden ones. A sample's page asks first and records a
# disclosure, after which its citations are not hidden.
_FILTERED = {
    "checks": "index",
    "citations": "batch",
    "corrections": "list review detail counts message source accept",
    "findings": "citations agreement csv xlsx",
    "practice": "round item remove_item",
    "pubmed": "index by_query by_pmids fetch",
    "sampling": "detail",
    "suggestions": "try",
}

ALLOWED_ROUTES = frozenset(
    f"{namespace}:{name}"
    for routes in (_WITHOUT_CITATIONS, _FILTERED)
    for namespace, names in routes.items()
    for name in names.split()
)
