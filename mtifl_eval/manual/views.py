"""Names are looked up in the lists of shipped files, so a URL never becomes a file path."""

from django.http import Http404, HttpResponse
from django.shortcuts import render

from mtifl_eval.accounts.access import Request, allow_signed_in, open_while_blind
from mtifl_eval.manual import pages


@open_while_blind
@allow_signed_in
def show_contents(request: Request) -> HttpResponse:
    return render(request, "manual/contents.html", {"pages": pages.list_pages()})


@open_while_blind
@allow_signed_in
def show_page(request: Request, name: str) -> HttpResponse:
    if name not in pages.list_page_paths():
        raise Http404
    return render(request, "manual/page.html", {"manual_page": pages.load_page(name)})


@open_while_blind
@allow_signed_in
def send_image(request: Request, name: str) -> HttpResponse:
    if not (path := pages.list_image_paths().get(name)):
        raise Http404
    return HttpResponse(path.read_bytes(), "image/png")
