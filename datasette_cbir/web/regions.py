"""A rectangle that a visitor has drawn on a picture."""

from dataclasses import dataclass

from PIL import Image

from ..errors import CbirError


@dataclass(frozen=True)
class Region:
    """A rectangle, in percent of a picture's width and height."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def parse(cls, text: str | None) -> "Region | None":
        if text is None:
            return None
        try:
            region = cls(*map(float, text.split(",")))
        except (TypeError, ValueError):
            region = cls(0, 0, 0, 0)
        for start, length in ((region.left, region.width), (region.top, region.height)):
            if not (0 <= start < 100 and 0 < length <= 100 and start + length <= 100.5):
                raise CbirError("A region is left,top,width,height in percent, such as 10,20,50,40")
        return region

    def cut(self, image: Image.Image) -> Image.Image:
        def span(start: float, length: float, size: int) -> tuple[int, int]:
            first = min(round(start * size / 100), size - 1)
            return first, min(max(round((start + length) * size / 100), first + 1), size)

        left, right = span(self.left, self.width, image.width)
        top, bottom = span(self.top, self.height, image.height)
        return image.crop((left, top, right, bottom))
