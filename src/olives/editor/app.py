"""The editor's addresses. A clip is named by its sequence and its first frame, and never by a path."""

import shutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.background import BackgroundTask

from olives.annotations import edits
from olives.annotations.desk import Desk
from olives.annotations.review import Review, reviews
from olives.annotations.sheet import ConflictError, Sheet
from olives.annotations.store import UnwrittenError
from olives.annotations.timeline import next_doubtful, timeline
from olives.core.errors import OlivesError, describe, unknown
from olives.core.outputs import digest
from olives.editor import messages as said
from olives.editor.guard import Guard
from olives.media.images import encode_image
from olives.media.palette import VIVID

_STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
"""Windows keeps these in its registry, where some programs spoil them."""

_STATUSES: dict[type, int] = {ConflictError: 409, UnwrittenError: 507}

Json = dict[str, Any]


def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


def _sheet(request: Request, sequence: str, start: int) -> Sheet:
    return _desk(request).sheet(sequence, start)


def _identity(desk: Desk) -> str:
    return digest(str(desk.dataset.root.resolve()))[:12]


def _same_project(request: Request, project: str | None = None) -> None:
    """A tab can outlive its server, and find another one on the same port."""
    if project not in (None, _identity(_desk(request))):
        raise OlivesError("Another dataset is open at this address. Open this tab's own again, or reload the page")


Open = Annotated[Desk, Depends(_desk)]
Clip = Annotated[Sheet, Depends(_sheet)]
routes = APIRouter(prefix="/api", dependencies=[Depends(_same_project)])


def create_app(desk: Desk, categories: Sequence[str], queue: Collection[tuple[str, int]]) -> Guard:
    app = FastAPI(openapi_url=None)
    app.state.desk, app.state.categories, app.state.queue = desk, categories, queue
    app.include_router(routes)

    @app.get("/")
    @app.get("/{name}")
    def page(name: str = "index.html") -> Response:
        if name not in _STATIC:
            return Response(status_code=404)
        return FileResponse(_STATIC[name], media_type=_TYPES[_STATIC[name].suffix])

    @app.exception_handler(OlivesError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> Response:
        return JSONResponse({"error": describe(error)}, _STATUSES.get(type(error), 400))

    return Guard(app)


@routes.get("/project")
def project(desk: Open, request: Request) -> Json:
    states = reviews(desk.store)
    clips = [
        {"sequence": key[0], "start": part.start, "stop": part.stop, "split": part.split}
        | {"queued": key in request.app.state.queue, "status": states.get(key, Review()).status}
        for key, part in desk.parts.items()
    ]
    used = sorted({name for sequence in desk.dataset.sequences for name in desk.categories(sequence).values() if name})
    categories = list(dict.fromkeys([*request.app.state.categories, *used]))
    about = {"id": _identity(desk), "name": desk.dataset.root.resolve().name, "user": desk.user}
    return about | {"clips": clips, "categories": categories, "colours": VIVID.tolist()}


@routes.get("/clip")
def clip(desk: Open, sheet: Clip) -> Json:
    views, job = desk.views(sheet.part), desk.job
    progress = job and {"running": job.running, "done": job.done, "total": job.total, "error": job.error}
    with desk.store.lock:
        undo, redo = sheet.history()
        return {
            "start": sheet.span.start,
            "stop": sheet.span.stop,
            "width": views.dark.info.width,
            "height": views.dark.info.height,
            "views": views.names,
            "clearest": views.clearest,
            "categories": desk.categories(sheet.part.sequence.name),
            "timeline": timeline(sheet),
            "stamps": [sheet.facts(index).stamp for index in sheet.span],
            "review": sheet.review().model_dump(),
            "notes": desk.notes(sheet),
            "undo": undo,
            "redo": redo,
            "job": progress if job and job.sheet is sheet else None,
        }


@routes.get("/picture")
def picture(desk: Open, sheet: Clip, view: str, frame: int) -> Response:
    """Uncompressed: that is exact, and on one computer it is the quickest too."""
    sheet.facts(frame)
    return Response(encode_image(desk.views(sheet.part).picture(view, frame), ".bmp"), media_type="image/bmp")


@routes.get("/mask")
def mask(sheet: Clip, frame: int) -> Response:
    page = sheet.page(frame)
    facts = {"revision": page.facts.revision, "stamp": page.facts.stamp, "tab": page.facts.tab}
    marks = {id_: mark.model_dump() for id_, mark in page.facts.marks.items()}
    return JSONResponse(said.runs_of(page.mask) | facts | {"marks": marks})


@routes.get("/doubtful")
def doubtful(sheet: Clip, frame: int, back: bool = False) -> Json:
    return dict(zip(("frame", "object", "doubtful"), next_doubtful(sheet, frame, back=back) or (), strict=False))


@routes.post("/draw")
def draw(desk: Open, sheet: Clip, stroke: said.Stroke) -> Response:
    info = desk.views(sheet.part).dark.info
    action = stroke.action(f"stroke on frame {stroke.frame}")
    covered = stroke.covered(info.height, info.width)
    edits.draw(sheet, stroke.frame, stroke.object, covered, action, stroke.base, erasing=stroke.erasing)
    return mask(sheet, stroke.frame)


@routes.post("/prepare")
def prepare(desk: Open, sheet: Clip, frame: int) -> None:
    sheet.facts(frame)
    desk.assistant.prepare(desk.views(sheet.part), frame)


@routes.post("/prompt")
def prompt(desk: Open, sheet: Clip, given: said.Prompting) -> Response:
    action = given.action(f"{'box' if given.clicks.box else 'click'} on frame {given.frame}")
    desk.assistant.prompt(sheet, desk.views(sheet.part), given.frame, given.object, given.clicks, action, given.base)
    return mask(sheet, given.frame)


@routes.post("/refine")
def refine(desk: Open, sheet: Clip, given: said.OnObject) -> Response:
    """Part of the step that the prompt made."""
    if (step := sheet.history()[0]) and sheet.facts(given.frame).revision == given.base:
        action = replace(given.action(step[1]), id=step[0])
        desk.assistant.refine(sheet, desk.views(sheet.part), given.frame, given.object, action)
    return mask(sheet, given.frame)


@routes.post("/keep")
def keep(sheet: Clip, given: said.Keeping) -> Response:
    edits.keep(sheet, given.frame, given.object, given.action(f"keeping frame {given.frame}"), given.stamp)
    return mask(sheet, given.frame)


@routes.post("/clear")
def clear(sheet: Clip, given: said.Stretch) -> None:
    edits.clear(sheet, range(given.first, given.last + 1), given.object, given.action(f"erasing object {given.object}"))


@routes.post("/release")
def release(sheet: Clip, given: said.Stretch) -> None:
    frames, action = range(given.first, given.last + 1), given.action(f"releasing object {given.object}")
    edits.release(sheet, frames, given.object, action)


@routes.post("/remove")
def remove(desk: Open, sheet: Clip, given: said.Stretch) -> None:
    desk.stop()
    edits.remove(sheet, given.object, given.action(f"removing object {given.object}"))


@routes.post("/travel")
def travel(desk: Open, sheet: Clip, given: said.Travel) -> Json:
    if desk.job and desk.job.sheet is sheet:
        desk.stop()
    step = sheet.history()[not given.back]
    return {"frames": sheet.travel(given.action(""), back=given.back, expected=given.step), "label": step and step[1]}


@routes.post("/propagate")
def propagate(desk: Open, sheet: Clip, given: said.Objects) -> None:
    if desk.job and desk.job.running and desk.job.sheet is not sheet:
        raise OlivesError(f"The tracker is at work on {desk.job.sheet.part.name}; wait for it, or stop it there")
    desk.propagate(sheet, given.objects, given.user)


@routes.post("/stop")
def stop(desk: Open, _: said.Message) -> None:
    desk.stop()


@routes.post("/object")
def name_object(desk: Open, sheet: Clip, given: said.Naming) -> Json:
    if given.object is None:
        return {"object": desk.add_object(sheet, given.category)}
    desk.name_objects(sheet.part.sequence.name, {given.object: given.category})
    return {"object": given.object}


@routes.post("/note")
def note(desk: Open, sheet: Clip, given: said.Note) -> None:
    desk.add_note(sheet, given.frame, given.user, given.text)


@routes.post("/settle")
def settle(desk: Open, given: said.Settling) -> None:
    desk.settle_note(given.note, given.done)


@routes.post("/status")
def status(desk: Open, sheet: Clip, given: said.Move) -> None:
    if desk.job and desk.job.running and desk.job.sheet is sheet:
        raise OlivesError("The tracker is still at work on this clip")
    sheet.move(given.status, given.user)


@routes.get("/export")
def export(desk: Open, format: str) -> Response:
    from olives.annotations.export import FORMATS, export

    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    scratch = tempfile.TemporaryDirectory()  # it also goes if this fails
    if not export(desk.current_parts(), format, folder := Path(scratch.name, format)):
        raise OlivesError("There are no masks to export yet")
    archive = shutil.make_archive(str(folder), "zip", folder)
    return FileResponse(archive, filename=f"{format}.zip", background=BackgroundTask(scratch.cleanup))
