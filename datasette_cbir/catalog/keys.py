"""Keys as users write them, turned into keys as a catalog stores them."""

import json

import numpy as np

from ..errors import CbirError, NotFound
from ..features.methods import Key, Keys
from ..jit import kernel
from .record import Catalog

INTEGERS = range(-(2**63), 2**63)
SAFE_DIGITS = 18
COMMA, ZERO, NINE = b",09"
NOT_KEYS = "among must be a JSON array of keys, such as json_group_array(id) gives"


def _stored(catalog: Catalog, given: object) -> Key | None:
    """The key that `given` stands for, or None if no row could have it."""
    if isinstance(given, bool):
        return None
    try:
        if len(catalog.key_columns) > 1:
            parts = json.loads(given) if isinstance(given, str) else given
            given = json.dumps(parts, ensure_ascii=False, separators=(",", ":"))
        if not isinstance(given, int | float | str):
            return None
        if not catalog.integer_keys:
            return str(given).encode().decode()  # SQLite cannot take a lone surrogate.
        key = int(given)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
    return key if key in INTEGERS and (isinstance(given, str) or key == given) else None


def parse_key(catalog: Catalog, given: object) -> Key:
    """One key. Text will do for an integer, since that is what forms and addresses give."""
    key = _stored(catalog, given)
    if key is None:
        raise no_such_picture(catalog, given)
    return key


def no_such_picture(catalog: Catalog, key: object) -> NotFound:
    """The error for a key that the catalog does not have."""
    return NotFound(f"{catalog.name} has no described picture with the key {str(key)[:80]!r}")


def key_array(catalog: Catalog, keys: object) -> Keys:
    """Stored keys, as the index holds them."""
    return np.array(keys, np.int64 if catalog.integer_keys else object)


@kernel
def _plain_integers(text: bytes) -> Keys:
    """The numbers in `12,7,30`, or none at all if the text is anything else."""
    numbers = np.empty(len(text) // 2 + 1, np.int64)
    count, number, digits = 0, 0, 0
    for i in range(len(text) + 1):
        byte = text[i] if i < len(text) else COMMA
        if ZERO <= byte <= NINE and digits < SAFE_DIGITS:
            number, digits = 10 * number + (byte - ZERO), digits + 1
        elif byte == COMMA and digits:
            numbers[count] = number
            count, number, digits = count + 1, 0, 0
        else:
            return numbers[:0]
    return numbers[:count]


def parse_keys(catalog: Catalog, text: object) -> Keys:
    """A JSON array of keys, ascending and without repeats."""
    if not isinstance(text, str):
        raise CbirError(NOT_KEYS)
    keys = key_array(catalog, [])
    if catalog.integer_keys and text.startswith("[") and text.endswith("]"):
        keys = _plain_integers(
            text[1:-1].encode()
        )  # What json_group_array writes, ten times as fast.
    if not len(keys):
        try:
            items = json.loads(text)
        except (ValueError, RecursionError):
            items = None
        if not isinstance(items, list):
            raise CbirError(NOT_KEYS)
        stored = (_stored(catalog, item) for item in items)
        keys = key_array(catalog, [key for key in stored if key is not None])
    if (keys[1:] > keys[:-1]).all():
        return keys
    keys.sort()
    return keys[np.append(True, keys[1:] != keys[:-1])]
