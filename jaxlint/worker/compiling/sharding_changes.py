"""Run the project as if some of its results were given other shardings, without editing it."""

from __future__ import annotations

import jax

from ...shared.record import ShardedResult
from .. import internals, run_state
from ..run_state import Dispatch


def apply(change: ShardedResult) -> None:
    state = run_state.current
    wanted = tuple(zip(change.mesh.axis_names, change.mesh.axis_sizes, strict=True))
    meshes: list[jax.sharding.Mesh] = []

    def notice(dispatch: Dispatch) -> None:
        arrays = (*dispatch.args, *dispatch.results)
        seen = (getattr(getattr(x, "placement", None), "mesh", None) for x in arrays)
        if not meshes:
            meshes.extend(
                m for m in (internals.concrete_mesh(), *seen) if m and m.shape_tuple == wanted
            )
        if not meshes or state.recorder.frames_at(dispatch.event.site) != change.stack:
            return
        for result in dispatch.results[change.position :][:1]:
            if result.shape == change.shape:
                spec = jax.sharding.PartitionSpec(*[axes or None for axes in change.partitions])
                result.place(sharding := jax.NamedSharding(meshes[0], spec))
                internals.request_sharding(dispatch.params, change.position, sharding)

    state.listeners.append(notice)
