"""Evaluate subject indexing. The functions need no database, settings or server.

load_mesh, read_citations            read a vocabulary, or citations in any supported format
score_predictions, compare_systems   precision, recall and F1 against a reference
summarize_indexing, check_rules      describe or check indexing without a reference
analyze_ratings                      compare the arms of a rating study
"""

__version__ = "0.2.0"

# Every process imports this module, so it imports nothing, not even `typing`, until a name is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mtifl_eval.core.errors import UserError as UserError
    from mtifl_eval.public.citations import Citations as Citations
    from mtifl_eval.public.citations import load_mesh as load_mesh
    from mtifl_eval.public.citations import read_citations as read_citations
    from mtifl_eval.public.indexing import IndexingResult as IndexingResult
    from mtifl_eval.public.indexing import check_rules as check_rules
    from mtifl_eval.public.indexing import summarize_indexing as summarize_indexing
    from mtifl_eval.public.ratings import RatingsResult as RatingsResult
    from mtifl_eval.public.ratings import analyze_ratings as analyze_ratings
    from mtifl_eval.public.score_results import ComparisonResult as ComparisonResult
    from mtifl_eval.public.score_results import ScoreResult as ScoreResult
    from mtifl_eval.public.scoring import compare_systems as compare_systems
    from mtifl_eval.public.scoring import score_predictions as score_predictions

_MODULES = {
    "UserError": "core.errors",
    **dict.fromkeys(("Citations", "load_mesh", "read_citations"), "public.citations"),
    **dict.fromkeys(("IndexingResult", "check_rules", "summarize_indexing"), "public.indexing"),
    **dict.fromkeys(("RatingsResult", "analyze_ratings"), "public.ratings"),
    **dict.fromkeys(("ComparisonResult", "ScoreResult"), "public.score_results"),
    **dict.fromkeys(("compare_systems", "score_predictions"), "public.scoring"),
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
