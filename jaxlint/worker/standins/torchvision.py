"""torchvision's data sets, for those in the catalogue, and its transforms' effects on shapes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.shape_only_numpy import made_up
from .catalogue import PublicData, known
from .pictures import Picture
from .tensors import resized, unchanged
from .torch import Tensor
from .torch_data import Dataset

Transform = Callable[[Any], Any]
_KEEP_THE_SHAPE = (
    "AugMix AutoAugment ColorJitter GaussianBlur Normalize RandAugment RandomAffine "
    "RandomErasing RandomGrayscale RandomHorizontalFlip RandomPerspective "
    "RandomSolarize RandomVerticalFlip TrivialAugmentWide"
).split()


class _VisionDataset(Dataset):
    public: PublicData
    records_are_alike = True

    def __init__(
        self,
        root: Any = None,
        train: bool | str = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
        split: str | None = None,
    ) -> None:
        split = split or (train if isinstance(train, str) else "train" if train else "test")
        rows = (self.public.count("validation" if split == "val" else split),)
        self.transform, self.target_transform = transform, target_transform
        self.classes = [str(n) for n in range(self.public.features["label"]["classes"])]
        self._picture = Picture(self.public.pictures(()))
        images, labels = self.public.pictures(rows), self.public.column("label", rows)
        # The MNIST family holds tensors, and the others NumPy arrays and lists.
        is_grey = images.ndim == 3
        self.data = self.train_data = self.test_data = Tensor(images) if is_grey else images
        self.targets = Tensor(labels) if is_grey else labels.tolist()
        self.train_labels = self.test_labels = self.targets

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        label = int(self.targets[index])
        return (self.transform or unchanged)(self._picture), (self.target_transform or int)(label)


class Compose:
    def __init__(self, transforms: list[Transform]) -> None:
        self.transforms = transforms

    def __call__(self, image: Any) -> Any:
        return functools.reduce(lambda value, transform: transform(value), self.transforms, image)


def _to_image(image: Any) -> Tensor:
    if isinstance(image, Tensor):
        return image
    return Tensor((image if isinstance(image, Picture) else Picture(image)).channels_first())


def _to_tensor(image: Any) -> Any:
    tensor = _to_image(image)
    return tensor.to(dtype=np.float32) if tensor.dtype == np.uint8 else tensor


def _to_picture(image: Any) -> Picture:
    pixels = image.permute(1, 2, 0).array if isinstance(image, Tensor) else image
    return Picture((pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).astype(np.uint8))


def _sizing(new_size: Callable[[int, int], Any]) -> Transform:
    def transform(image: Any) -> Any:
        if not isinstance(image, Tensor):
            image = Picture(image)
            return Picture(resized(image.array, new_size(image.height, image.width), 0))
        return Tensor(resized(image, new_size(*image.shape[-2:]), -2))

    return transform


def _crop(size: Any, *_args: Any, **_kwargs: Any) -> Transform:
    return _sizing(lambda *_: np.broadcast_to(size, 2))


def _resize(
    size: Any, interpolation: Any = None, max_size: int | None = None, antialias: Any = None
) -> Transform:
    """One number is the shorter side."""
    if np.size(size) == 2:
        return _crop(size)
    shorter = int(np.ravel(size)[0])

    def new_size(*sides: int) -> list[int]:
        new = [shorter * side // min(sides) for side in sides]
        return [min(max_size or max(new), max(new)) * side // max(new) for side in new]

    return _sizing(new_size)


def _rotation(degrees: Any, interpolation: Any = None, expand: bool = False, **_: Any) -> Transform:
    if expand:
        raise NotImplementedError("expand")
    return unchanged


def _sometimes(transforms: list[Transform], p: float = 0.5) -> Transform:
    def transform(image: Any) -> Any:
        result = Compose(transforms)(image)
        if p < 1 and np.shape(result) != np.shape(image):
            raise NotImplementedError("a size that is left to chance")
        return result

    return transform


def _pad(padding: Any, *_args: Any, **_kwargs: Any) -> Transform:
    left, top, right, bottom = np.resize(padding, 4)
    return _sizing(lambda height, width: (height + top + bottom, width + left + right))


def _grayscale(num_output_channels: int = 1) -> Transform:
    def transform(image: Any) -> Any:
        if not isinstance(image, Tensor):
            return Picture(image).convert("L" if num_output_channels == 1 else "RGB")
        *batch, _, height, width = image.shape
        return Tensor(made_up((*batch, num_output_channels, height, width), image.dtype))

    return transform


_TRANSFORMS: dict[str, Any] = {
    **dict.fromkeys(_KEEP_THE_SHAPE, lambda *_, **__: unchanged),
    **dict.fromkeys(("CenterCrop", "RandomCrop", "RandomResizedCrop"), _crop),
    **dict.fromkeys(("PILToTensor", "ToImage"), lambda: _to_image),
    **dict.fromkeys(("ConvertImageDtype", "ToDtype"), lambda dtype, **_: lambda x: x.to(dtype)),
    "Compose": Compose,
    "Grayscale": _grayscale,
    "Lambda": unchanged,
    "Pad": _pad,
    "RandomApply": _sometimes,
    "RandomRotation": _rotation,
    "Resize": _resize,
    "ToPILImage": lambda *_: _to_picture,
    "ToTensor": lambda: _to_tensor,
    "functional.to_tensor": _to_tensor,
}
API = {f"torchvision.transforms.{name}": value for name, value in _TRANSFORMS.items()} | {
    f"torchvision.datasets.{name}": type(name, (_VisionDataset,), {"public": data})
    for data in known().values()
    if (name := data.facts.get("torchvision"))
}
