"""Only the editor's own page may speak to it, however another site names or embeds this address."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 32 << 20
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (_refusal(scope) or self._app)(scope, receive, stamped)


def _refusal(scope: Scope) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    host, site = headers.get("host", ""), headers.get("sec-fetch-site", "none")
    if not _OWN_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("The editor answers only its own page, on this computer.", 403)
    if site not in ("none", "same-origin") and scope["path"] != "/":
        return PlainTextResponse("The editor answers only its own page.", 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MOST_BYTES:
        return PlainTextResponse(f"A request needs a stated length of at most {MOST_BYTES >> 20} MB.", 413)
    return None
