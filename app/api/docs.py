"""Swagger UI at /docs, from files that are installed with the service."""

from importlib.resources import files

from fastapi import APIRouter, Response

router = APIRouter(include_in_schema=False)

_PAGE = b"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>shapegate API</title>
<link rel="icon" href="page/icon.svg">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="swagger-ui"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_START = b'SwaggerUIBundle({url: "openapi.json", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null});\n'
_BUNDLED = files("fastapi_offline") / "static"
DOCS_FILES = {
    "/docs": ("text/html", lambda: _PAGE),
    "/docs/start.js": ("text/javascript", lambda: _START),
    "/docs/swagger-ui-bundle.js": ("text/javascript", (_BUNDLED / "swagger-ui-bundle.js").read_bytes),
    "/docs/swagger-ui.css": ("text/css", (_BUNDLED / "swagger-ui.css").read_bytes),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def _serve(path: str) -> None:
    media_type, content = DOCS_FILES[path]

    @router.api_route(path, methods=["GET", "HEAD"])
    def docs_file() -> Response:
        return Response(content(), headers=_HEADERS, media_type=media_type)


for _path in DOCS_FILES:
    _serve(_path)
