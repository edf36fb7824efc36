"""The geometry that convolutions and pools share: a window that slides over an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ...graph.errors import ShapeError, UnimplementedError
from ...graph.shapes import Dim
from ..core.base import Array, Namespace, Op, Shape

# Each element of a window that is unrolled adds to the program.
MAX_UNROLLED_TAPS = 49


def transposed(xp: Namespace, linear: Callable[[Array], Array], dims: Any, y: Array) -> Array:
    """For compiled kernels: the transpose, applied to `y`, of a linear map on arrays of `dims`."""
    return xp.jax.vjp(linear, xp.zeros(tuple(dims), y.dtype))[1](y)[0]


class Sliding(Op):
    """Attrs have an entry for every axis, in the order of `data_format`.

    Kernels move the channels last, so the methods that take arrays expect them there.
    """

    strides: tuple[int, ...]
    padding: str
    data_format: str

    # What a stride or window along the batch or the channels is reported as.
    refusal: ClassVar[type[Exception]] = UnimplementedError
    # Whether each channel has filters of its own.
    is_depthwise: ClassVar[bool] = False

    @property
    def rank(self) -> int:
        return len(self.data_format)

    @property
    def channels_first(self) -> bool:
        return self.data_format.startswith("NC")

    @property
    def steps(self) -> list[int]:
        return self.spatial("strides")

    @property
    def rates(self) -> list[int]:
        return self.spatial("dilations") if "dilations" in self.attrs else [1] * (self.rank - 2)

    @property
    def geometry(self) -> dict[str, Any]:
        """The attrs to hand on to the ops of a gradient."""
        return {name: value for name, value in self.attrs.items() if not name.startswith("T")}

    def parts(self, per_axis: Sequence[Any] | Shape) -> tuple[Any, list[Any], Any]:
        """The entries for the batch, the spatial axes and the channels."""
        batch, *rest = per_axis.with_rank(self.rank) if isinstance(per_axis, Shape) else per_axis
        return (batch, rest[1:], rest[0]) if self.channels_first else (batch, rest[:-1], rest[-1])

    def image_shape(self, batch: Dim, sizes: Sequence[Dim], channels: Dim) -> Shape:
        return Shape(
            [batch, channels, *sizes] if self.channels_first else [batch, *sizes, channels]
        )

    def per_axis(self, attr: str) -> tuple[int, list[int], int]:
        values = self.attrs[attr]
        if len(values) != self.rank or min(values) < 1:
            raise ShapeError(f"{attr} must be {self.rank} positive numbers, not {list(values)}")
        return self.parts(values)

    def spatial(self, attr: str) -> list[int]:
        batch, values, channels = self.per_axis(attr)
        if (batch, channels) != (1, 1):
            raise self.refusal(f"{attr} must be 1 for the batch and the channels")
        return values

    def stated_borders(self) -> list[tuple[int, int]]:
        widths = self.attrs.get("explicit_paddings", ())
        if self.padding != "EXPLICIT":
            if widths:
                raise ShapeError(f"explicit_paddings cannot go with {self.padding} padding")
            return [(0, 0)] * (self.rank - 2)
        if len(widths) != 2 * self.rank or min(widths) < 0:
            raise ShapeError(f"explicit_paddings must be {2 * self.rank} widths, not {widths}")
        batch, borders, channels = self.parts(list(zip(widths[::2], widths[1::2], strict=True)))
        if any(batch + channels):
            raise ShapeError("explicit_paddings must be 0 for the batch and the channels")
        return borders

    def counts(self, sizes: Sequence[Dim], window: Sequence[Dim]) -> list[Dim]:
        """In how many places the window stops along each spatial axis."""
        counts: list[Dim] = []
        axes = zip(sizes, window, self.steps, self.rates, self.stated_borders(), strict=True)
        for size, taps, step, rate, border in axes:
            if size is not None and self.padding == "SAME":
                counts.append(-(-size // step))
            elif size is None or taps is None:
                counts.append(None)
            else:
                extent, room = (taps - 1) * rate + 1, size + sum(border)
                # A window that only just fails to fit gives an empty result, as in TensorFlow.
                if room - extent <= -2 * step:
                    raise ShapeError(f"a window of size {extent} does not fit in {room} elements")
                counts.append(max((room - extent) // step + 1, 0))
        return counts

    def borders(self, sizes: Sequence[int], window: Sequence[int]) -> list[tuple[int, int]]:
        """The padding before and after each spatial axis."""
        if self.padding != "SAME":
            return self.stated_borders()
        totals = [
            max((size - 1) // step * step + (taps - 1) * rate + 1 - size, 0)
            for size, taps, step, rate in zip(sizes, window, self.steps, self.rates, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]

    def to_channels_last(self, xp: Namespace, x: Array) -> Array:
        return xp.moveaxis(x, 1, -1) if self.channels_first else x

    def from_channels_last(self, xp: Namespace, x: Array) -> Array:
        return xp.moveaxis(x, -1, 1) if self.channels_first else x

    def padded(self, xp: Namespace, x: Array, window: Sequence[int], fill: float = 0) -> Array:
        borders = [(0, 0), *self.borders(x.shape[1:-1], window), (0, 0)]
        return xp.lax.pad(x, xp.asarray(fill, x.dtype), [(*border, 0) for border in borders])

    def taps(self, xp: Namespace, padded: Array, axis: int, size: int) -> list[Array]:
        """What each element of a window of this size meets as it slides along one spatial axis."""
        step, rate = self.steps[axis - 1], self.rates[axis - 1]
        travel = padded.shape[axis] - (size - 1) * rate
        starts = range(0, size * rate, rate)
        return [xp.lax.slice_in_dim(padded, start, start + travel, step, axis) for start in starts]

    def all_taps(
        self, xp: Namespace, x: Array, window: Sequence[int], fill: float = 0
    ) -> list[Array]:
        """What each element of the window meets as it slides, in a filter's order."""
        taps = [self.padded(xp, x, window, fill)]
        for axis, size in enumerate(window, 1):
            taps = [tap for part in taps for tap in self.taps(xp, part, axis, size)]
        return taps

    def patches(self, xp: Namespace, x: Array, window: Sequence[int], fill: float = 0) -> Array:
        """The window's contents at each stop, as [batch, *stops, elements, channels]."""
        # One axis at a time, so that the program grows with the window's side and not its area.
        x = self.padded(xp, x, window, fill)
        for axis, size in enumerate(window, 1):
            x = xp.stack(self.taps(xp, x, axis, size), -2)
        return x.reshape(*x.shape[: self.rank - 1], -1, x.shape[-1])
