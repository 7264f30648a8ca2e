"""Which features a run computes, and with which models."""

from collections.abc import Collection
from dataclasses import dataclass, field

from .. import plugins
from ..catalog.record import Catalog
from ..errors import CbirError
from ..features.base import Feature, Model


@dataclass
class Recipe:
    """The features of a run. `Recipe.asked` checks a request, and `follow` adds a catalog's."""

    installed: dict[str, Feature]
    added: Collection[str]
    removed: Collection[str]
    model: str | None
    features: list[Feature] = field(default_factory=list)
    model_names: dict[str, str] = field(default_factory=dict)
    _models: dict[str, Model] = field(default_factory=dict)

    @classmethod
    def asked(cls, added: Collection[str], removed: Collection[str], model: str | None) -> "Recipe":
        installed = plugins.features()
        optional = ", ".join(name for name, feature in installed.items() if feature.optional)
        for name in added:
            if name not in installed:
                raise CbirError(f"Unknown feature {name!r}: choose from {optional}")
            if name in removed:
                raise CbirError(f"The feature {name} cannot be both added and removed")
        for name in removed:
            if name in installed and not installed[name].optional:
                raise CbirError(f"The feature {name} is not optional: choose from {optional}")
        return cls(installed, added, removed, model)

    def follow(self, catalog: Catalog | None) -> None:
        """Take in the features that a catalog remembers, and load any model that is new to it."""
        stored = catalog.features if catalog else {}
        for name in self.removed:
            if name not in stored and name not in self.installed:
                raise CbirError(f"Unknown feature {name!r}")
        for name, made_by in stored.items():
            if name not in self.removed:
                self._check_installed(name, made_by.version)
        self.features = [
            feature
            for name, feature in self.installed.items()
            if name not in self.removed
            and (not feature.optional or name in self.added or name in stored)
        ]
        with_models = [feature for feature in self.features if feature.load_model]
        chosen = [feature for feature in with_models if feature.name in self.added] or with_models
        if self.model is not None and len(chosen) != 1:
            raise CbirError("--model needs one feature that runs a model, such as --with neural")
        for feature in with_models:
            recorded = stored[feature.name].model if feature.name in stored else None
            asked = self.model if feature in chosen else None
            if recorded and asked == recorded.partition("@")[0]:
                asked = recorded
            if asked or not recorded or feature.name in self.added:
                recorded = self._load(feature, asked or recorded).name
            self.model_names[feature.name] = recorded

    def models(self) -> list[tuple[Feature, Model]]:
        """Each model, with its feature. A run with nothing to describe never asks for them."""
        for name, recorded in self.model_names.items():
            if name not in self._models:
                loaded = self._load(self.installed[name], recorded).name
                if loaded != recorded:
                    raise CbirError(f"The model {recorded} has changed: give --model to use it")
        return [(self.installed[name], self._models[name]) for name in self.model_names]

    def _load(self, feature: Feature, name: str | None) -> Model:
        assert feature.load_model
        self._models[feature.name] = feature.load_model(name)
        return self._models[feature.name]

    def _check_installed(self, name: str, version: int) -> None:
        if name not in self.installed:
            raise CbirError(
                f"The catalog has the feature {name}, whose plugin is not installed:"
                f" install it, or erase the feature with --without {name}"
            )
        if version > self.installed[name].version:
            raise CbirError(
                f"The catalog has version {version} of the feature {name}, which is newer than"
                " the one installed: upgrade datasette-cbir, or the feature's plugin"
            )
