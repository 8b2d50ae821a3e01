"""The window in which the user clicks on eyes."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from PIL import Image

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.samples.alignment.warp import Eyes
from facebench.sheets import displayable

TITLE = "facebench align"
_HELP = "Click the centre of each eye.    U: undo    S: skip    Q: save and quit"
_USE_A_CSV = "Give the eye positions in a CSV instead: --eyes FILE, with rows of path,x1,y1,x2,y2."
_MARK, _ARM = "#00e5ff", 6


class Record(Protocol):
    def add(self, key: str, eyes: Eyes) -> None: ...
    def take_back(self) -> None: ...


def click_eyes(keys: Sequence[str], picture: Callable[[int], Array], record: Record) -> None:
    """Show each picture in turn, and hand each pair of clicks to `record` at once."""
    try:
        import tkinter
    except ImportError as error:
        raise InputError(f"This Python has no tkinter for a window. {_USE_A_CSV}") from error
    try:
        root = tkinter.Tk()
    except tkinter.TclError as error:
        raise InputError(f"There is no display for a window. {_USE_A_CSV}") from error
    try:
        _Window(root, keys, picture, record).run()
    finally:
        with contextlib.suppress(tkinter.TclError):  # The user may have closed it.
            root.destroy()


class _Window:
    def __init__(
        self, root: Any, keys: Sequence[str], picture: Callable[[int], Array], record: Record
    ) -> None:
        import tkinter

        self._root, self._keys, self._picture, self._record = root, keys, picture, record
        self._pairs: list[Eyes | None] = []  # for each picture that is done; None if skipped
        self._first: complex | None = None
        self._failure: BaseException | None = None
        self._canvas = tkinter.Canvas(root, highlightthickness=0, cursor="crosshair")
        self._canvas.pack(anchor="nw")
        self._status = tkinter.Label(root, justify="left", padx=8, pady=6)
        self._status.pack(anchor="w")
        self._canvas.bind("<Button-1>", self._click)
        for action, events in {
            self._undo: "u U <BackSpace> <Control-z> <Button-3>",
            self._skip: "s S <space>",
            root.quit: "q Q <Escape> <Return>",
        }.items():
            for event in events.split():
                root.bind(event, lambda _, action=action: action())
        root.report_callback_exception = self._fail

    def run(self) -> None:
        self._show()
        self._root.focus_force()
        self._root.mainloop()
        if self._failure:
            raise self._failure

    def _fail(self, kind: object, error: BaseException, trace: object) -> None:
        # Tk would print the error and go on, and the user would click with nothing saved.
        self._failure = error
        self._root.quit()

    @property
    def _finished(self) -> bool:
        return len(self._pairs) == len(self._keys)

    def _click(self, event: Any) -> None:
        if self._finished:
            return
        zoom = self._zoom
        point = complex((event.x + 0.5) / zoom.real - 0.5, (event.y + 0.5) / zoom.imag - 0.5)
        if self._first is None:
            self._first = point
            self._mark(point)
        elif point != self._first:  # A double click is one click.
            eyes = Eyes(*sorted([self._first, point], key=lambda z: z.real))
            self._record.add(self._keys[len(self._pairs)], eyes)
            self._pairs.append(eyes)
            self._show()

    def _skip(self) -> None:
        if not self._finished:
            self._pairs.append(None)
            self._show()

    def _undo(self) -> None:
        if self._first is None and self._pairs and self._pairs.pop():
            self._record.take_back()
        self._show()

    def _show(self) -> None:
        from PIL import ImageTk

        # The last picture stays, so that its clicks can be undone too.
        at = min(len(self._pairs), len(self._keys) - 1)
        image = Image.fromarray(displayable(self._picture(at)))
        room = self._root.winfo_screenwidth(), self._root.winfo_screenheight()
        zoom = 0.8 * min(room[0] / image.width, room[1] / image.height)
        width, height = (max(round(zoom * side), 1) for side in image.size)
        self._zoom, self._first = complex(width / image.width, height / image.height), None
        self._shown = ImageTk.PhotoImage(image.resize((width, height), Image.Resampling.BILINEAR))
        self._canvas.delete("all")
        self._canvas.configure(width=width, height=height)
        self._canvas.create_image(0, 0, image=self._shown, anchor="nw")
        if self._finished:
            for point in self._pairs[-1] or ():
                self._mark(point)
        place = "done" if self._finished else f"{at + 1} of {len(self._keys)}"
        advice = "That was the last.    U: undo    Enter: align" if self._finished else _HELP
        self._status.configure(text=f"{self._keys[at]}\n{advice}")
        self._root.update_idletasks()
        self._root.title(f"{TITLE}: {place}")

    def _mark(self, point: complex) -> None:
        x = (point.real + 0.5) * self._zoom.real - 0.5
        y = (point.imag + 0.5) * self._zoom.imag - 0.5
        self._canvas.create_line(x - _ARM, y, x + _ARM + 1, y, fill=_MARK)
        self._canvas.create_line(x, y - _ARM, x, y + _ARM + 1, fill=_MARK)
