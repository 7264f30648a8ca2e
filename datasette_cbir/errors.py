"""The errors that users see. Each message is one line that names the cause."""


class CbirError(Exception):
    """Something that the user can put right. Its text is safe to show to a visitor."""


class NotFound(CbirError):
    """No such catalog, row or picture."""


class PictureError(CbirError):
    """Bytes that cannot be read as a picture with true colors."""


class PictureTooLarge(PictureError):
    """A picture past the limit on pixels or bytes."""


class MissingExtra(CbirError):
    """The work needs an optional dependency."""

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(extra, purpose)
        self.extra, self.purpose = extra, purpose

    def __str__(self) -> str:
        return (
            f"{self.purpose} needs the '{self.extra}' extra: install datasette-cbir[{self.extra}]"
        )
