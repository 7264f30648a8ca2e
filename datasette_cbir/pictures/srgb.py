"""Pixels to sRGB, by whatever the file says of its colors."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from .metadata import says_adobe_rgb
from .modes import Step, in_mode
from .spaces import ADOBE_RGB, HDR_CURVES, NO_BIAS, SRGB, Bias, Space, coded_space, png_space
from .tags import Directory

Info = Mapping[Any, Any]  # under the names that Pillow and pillow-heif give in `Image.info`

MAX_PROFILE_BYTES = 8_000_000
CACHED_PROFILES = 16
IS_HIDDEN = [255] + [0] * 255
PROBE_LEVELS = np.arange(0, 256, 15, dtype=np.uint8)


def coded_info(primaries: int, transfer: int, bias: Bias = NO_BIAS) -> Info:
    """H.273's codes as pillow-heif gives them, for formats whose readers do not."""
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "bias": bias}
    return {"nclx_profile": codes}


def to_srgb(image: Image.Image, info: Info, tags: Directory) -> Image.Image:
    """L, LA, RGB, RGBA or CMYK to RGB, or to RGBA if anything shows through. It may be `image`."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    image = _converter(image.mode, info, tags)(image)
    if alpha is not None and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
        image.paste(0, mask=alpha.point(IS_HIDDEN))  # What cannot be seen must leave no trace.
    return image


def _converter(mode: str, info: Info, tags: Directory) -> Step:
    profile = info.get("icc_profile")
    codes = info.get("nclx_profile")
    # No ordinary profile can describe HDR, so one beside such codes is only a stand-in.
    if codes and codes["transfer_characteristics"] in HDR_CURVES:
        profile = None
    if isinstance(profile, bytes) and len(profile) <= MAX_PROFILE_BYTES:
        convert = _profile_converter(profile, mode)
        if convert:
            return convert
    space = SRGB if mode == "CMYK" else _stated_space(info, tags)
    return _as_rgb if space == SRGB else space.to_srgb


def _stated_space(info: Info, tags: Directory) -> Space:
    if codes := info.get("nclx_profile"):
        bias = codes.get("bias", NO_BIAS)
        return coded_space(codes["color_primaries"], codes["transfer_characteristics"], bias)
    if "srgb" in info:
        return SRGB
    if "gamma" in info or "chromaticity" in info:
        return png_space(info.get("gamma"), info.get("chromaticity"))
    return ADOBE_RGB if tags and says_adobe_rgb(tags) else SRGB


def _as_rgb(image: Image.Image) -> Image.Image:
    return in_mode(image, "RGB")


@lru_cache(CACHED_PROFILES)
def _profile_converter(profile: bytes, mode: str) -> Step | None:
    """None if the profile is broken, or is for another kind of pixels."""
    # LittleCMS's shortcut for gray is coarse in the shadows, and 256 levels need no shortcut.
    flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "L":
        ramp = transform.apply(Image.frombytes("L", (256, 1), bytes(range(256))))
        levels = ramp.getchannel("G").tobytes()
        return lambda image: image.point(list(levels)).convert("RGB")
    return _as_rgb if mode == "RGB" and _changes_nothing(transform) else transform.apply


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """sRGB's profiles go by many names, so one is known by what it does."""
    colors = np.stack(np.meshgrid(*[PROBE_LEVELS] * 3), axis=-1).reshape(1, -1, 3)
    converted = np.asarray(transform.apply(Image.fromarray(colors)), int)
    return bool(np.abs(converted - colors).max() <= 1)
