#!/usr/bin/env python3
"""Time other libraries on fixed-radius neighbourhood features of a point cloud.

    python cloud_peers.py FILE RADIUS [--peers a,b] [--repeats 3] [--threads N]

FILE is LAS, LAZ, PLY, PCD or whitespace-separated XYZ. Prints one JSON line per peer.

Pinned versions (Python 3.11):
    pip install numpy==2.4.6 scipy==1.17.1 laspy==2.7.0 lazrs==0.8.2 plyfile==1.1.5 \
        jakteristics==0.6.2 pgeof==0.3.4 open3d==0.20.0 small_gicp==1.0.1 warp-lang==1.20.1
The torch peers take any PyTorch 2. Open3D also needs the Debian packages
libusb-1.0-0, libgl1, libegl1 and libgomp1.

Timed: from an array in memory to a result in memory, index build included. Not timed:
imports, file reading, kernel compilation. Every peer runs in a process of its own on
coordinates shifted to the centre of the bounding box. wall_s and cpu_s (user + system, all
threads) are each the least over the repeats; on a busy machine trust cpu_s. "work" says
what a peer computed, as they do not all do the same. "normals_ok" is the share of sampled,
well-conditioned points whose normal is within one degree of a float64 reference.
--threads pins the process to that many cores (Linux), since some peers have no setting.
"""

import argparse
import importlib.metadata
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

# NumPy is imported late, once the process is pinned to its cores.
Array = Any
Peer = tuple[str, Callable[[], Array]]
Setup = Callable[[Array, float, int, int], Peer]


def load(path: str) -> Array:
    import numpy as np

    ext = os.path.splitext(path)[1].lower()
    if ext in (".las", ".laz"):
        import laspy

        xyz = laspy.read(path).xyz
    elif ext == ".ply":
        import plyfile

        v = plyfile.PlyData.read(path)["vertex"]
        xyz = np.column_stack([v["x"], v["y"], v["z"]])
    elif ext == ".pcd":
        import open3d

        xyz = np.asarray(open3d.io.read_point_cloud(path).points)
    else:
        # A header starts with "x".
        xyz = np.loadtxt(path, comments=("#", "x"), usecols=(0, 1, 2), ndmin=2)
    xyz = np.asarray(xyz, dtype=np.float64)
    xyz = xyz[np.isfinite(xyz).all(axis=1)]
    return np.ascontiguousarray(xyz - (xyz.min(axis=0) + xyz.max(axis=0)) / 2)


def reference(xyz: Array, radius: float) -> tuple[float, list[int], Array]:
    """Mean neighbour count, and float64 normals where they are well defined, on a sample."""
    import numpy as np
    from scipy.spatial import cKDTree

    sample = np.random.default_rng(0).choice(len(xyz), min(2000, len(xyz)), replace=False)
    balls = cKDTree(xyz).query_ball_point(xyz[sample], radius)
    rows, normals = [], []
    for i, ball in zip(sample, balls):
        if len(ball) >= 5:
            val, vec = np.linalg.eigh(np.cov(xyz[ball].T))
            if val[1] - val[0] > 0.05 * val[2]:
                rows.append(i)
                normals.append(vec[:, 0])
    return float(np.mean([len(b) for b in balls])), rows, np.array(normals)


# Each peer returns (description, function). The function returns normals (n, 3) or None.


def jakteristics_peer(xyz: Array, radius: float, threads: int, k: int) -> Peer:
    import jakteristics

    names = ["nx", "ny", "nz", "linearity", "planarity", "sphericity", "verticality"]
    return "radius, normal + 4 features, f64", lambda: jakteristics.compute_features(
        xyz, radius, num_threads=threads, feature_names=names
    )[:, :3]


def pgeof_peer(dtype: str) -> Setup:
    def setup(xyz: Array, radius: float, threads: int, k: int) -> Peer:
        import pgeof

        names = "Normal_x Normal_y Normal_z Linearity Planarity Scattering Verticality"
        ids = [getattr(pgeof.EFeatureID, name) for name in names.split()]
        pts = xyz.astype(dtype)
        return f"radius, normal + 4 features, {dtype}", lambda: pgeof.compute_features_selected(
            pts, radius, 50000, ids
        )[:, :3]

    return setup


def open3d_peer(xyz: Array, radius: float, threads: int, k: int) -> Peer:
    import numpy as np
    import open3d as o3d

    points = o3d.utility.Vector3dVector(xyz)

    def run() -> Array:
        cloud = o3d.geometry.PointCloud(points)
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamRadius(radius))
        return np.array(cloud.normals)

    return "radius, covariance + normal, f64", run


def open3d_tensor_peer(xyz: Array, radius: float, threads: int, k: int) -> Peer:
    import open3d as o3d

    points = o3d.core.Tensor(xyz)

    def run() -> Array:
        cloud = o3d.t.geometry.PointCloud(points)
        cloud.estimate_normals(max_nn=None, radius=radius)
        return cloud.point.normals.numpy()

    return "radius (stores all neighbour lists), covariance + normal, f64", run


def small_gicp_peer(xyz: Array, radius: float, threads: int, k: int) -> Peer:
    import small_gicp

    def run() -> Array:
        cloud = small_gicp.PointCloud(xyz)
        tree = small_gicp.KdTree(cloud, num_threads=threads)
        small_gicp.estimate_normals(cloud, tree, num_neighbors=k, num_threads=threads)

    return f"NOT radius: {k} nearest neighbours, covariance + normal, f64", run


def scipy_peer(xyz: Array, radius: float, threads: int, k: int) -> Peer:
    from scipy.spatial import cKDTree

    def run() -> Array:
        cKDTree(xyz).query_ball_point(xyz, radius, workers=threads, return_length=True)

    return "radius, neighbour count ONLY, f64", run


def warp_peer(device: str) -> Setup:
    def setup(xyz: Array, radius: float, threads: int, k: int) -> Peer:
        import numpy as np
        import warp as wp

        wp.config.quiet = True
        wp.config.enable_backward = False
        wp.init()
        if device == "cuda" and not wp.is_cuda_available():
            raise RuntimeError("no CUDA device")

        @wp.kernel
        def features(
            grid: wp.uint64,
            pts: wp.array(dtype=wp.vec3),  # type: ignore[valid-type]
            r: float,
            normal: wp.array(dtype=wp.vec3),  # type: ignore[valid-type]
            shape: wp.array(dtype=wp.vec4),  # type: ignore[valid-type]
        ) -> None:
            i = wp.hash_grid_point_id(grid, wp.tid())
            p = pts[i]
            n = float(0.0)  # noqa: UP018, since Warp takes a bare literal for a constant
            first = wp.vec3(0.0)
            second = wp.mat33(0.0)
            for j in wp.hash_grid_query(grid, p, r):
                d = pts[j] - p
                if wp.dot(d, d) <= r * r:
                    n += 1.0
                    first += d
                    second += wp.outer(d, d)
            mean = first / n
            cov = second / n - wp.outer(mean, mean)
            if wp.trace(cov) > 0.0:
                vec, val = wp.eig3(cov / wp.trace(cov))
                low = int(wp.argmin(val))
                e3 = wp.vec3(vec[0, low], vec[1, low], vec[2, low])
                l1 = wp.max(val)
                l3 = val[low]
                l2 = val[0] + val[1] + val[2] - l1 - l3
                normal[i] = e3
                shape[i] = wp.vec4((l1 - l2) / l1, (l2 - l3) / l1, l3 / l1, 1.0 - wp.abs(e3[2]))

        # Positive coordinates, and a table that spans the cloud unless that is over 2^24 cells.
        pts32 = (xyz - xyz.min(axis=0) + radius).astype(np.float32)
        dims = np.maximum(np.ceil(pts32.max(axis=0) / radius).astype(np.int64) + 2, 4)
        while np.prod(dims.astype(float)) > 2**24:
            dims[dims.argmax()] //= 2

        def run(host: Array = pts32) -> Array:
            pts = wp.array(host, dtype=wp.vec3, device=device)
            normal = wp.zeros(len(host), dtype=wp.vec3, device=device)
            shape = wp.zeros(len(host), dtype=wp.vec4, device=device)
            grid = wp.HashGrid(*map(int, dims), device=device)
            grid.build(pts, radius)
            wp.launch(features, len(host), [grid.id, pts, radius, normal, shape], device=device)
            shape.numpy()
            return np.array(normal.numpy())

        run(pts32[:64])  # compile
        return "radius, HashGrid + this script's kernel, normal + 4 features, f32", run

    return setup


def torch_peer(device: str) -> Setup:
    def setup(xyz: Array, radius: float, threads: int, k: int) -> Peer:
        import torch
        from torch_search import features

        host = torch.from_numpy(xyz).float()

        def run(points: Array = host) -> Array:
            return features(points.to(device), radius).cpu().numpy()[:, :3]

        run(host[:64])  # load the kernels
        return "radius, sorted grid in tensor operations, normal + 4 features, f32", run

    return setup


PEERS = {
    "jakteristics": ("jakteristics", jakteristics_peer),
    "pgeof_f32": ("pgeof", pgeof_peer("float32")),
    "pgeof_f64": ("pgeof", pgeof_peer("float64")),
    "open3d": ("open3d", open3d_peer),
    "open3d_tensor": ("open3d", open3d_tensor_peer),
    "small_gicp": ("small_gicp", small_gicp_peer),
    "scipy": ("scipy", scipy_peer),
    "warp_cpu": ("warp-lang", warp_peer("cpu")),
    "warp_cuda": ("warp-lang", warp_peer("cuda")),
    "torch_cpu": ("torch", torch_peer("cpu")),
    "torch_cuda": ("torch", torch_peer("cuda")),
}


def measure(args: argparse.Namespace) -> dict[str, Any]:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    import numpy as np

    package, setup = PEERS[args.child]
    xyz = load(args.file)
    mean, rows, expected = reference(xyz, args.radius)
    work, run = setup(xyz, args.radius, args.threads, max(5, round(mean)))
    walls, cpus = [], []
    for _ in range(args.repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        normals = run()
        cpus.append(time.process_time() - cpu)
        walls.append(time.perf_counter() - wall)
    ok = None
    if normals is not None and rows:
        cosine = np.abs((normals[rows] * expected).sum(axis=1))
        ok = round(float(np.mean(cosine > np.cos(np.radians(1)))), 4)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "peer": args.child,
        "version": importlib.metadata.version(package),
        "work": work,
        "file": os.path.basename(args.file),
        "points": len(xyz),
        "radius": args.radius,
        "mean_neighbours": round(mean, 1),
        "threads": args.threads,
        "wall_s": round(min(walls), 4),
        "cpu_s": round(min(cpus), 4),
        "wall_s_per_mpoint": round(min(walls) / len(xyz) * 1e6, 4),
        "cpu_s_per_mpoint": round(min(cpus) / len(xyz) * 1e6, 4),
        "peak_rss_mb": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
        "normals_ok": ok,
        "load_average": round(os.getloadavg()[0], 1),
    }


def main() -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    parser.add_argument("radius", type=float)
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=cores)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args)))
        return
    names = args.peers.split(",")
    if set(names) - set(PEERS):
        parser.error("known peers: " + ", ".join(PEERS))
    env = dict(os.environ, OMP_NUM_THREADS=str(args.threads), OPENBLAS_NUM_THREADS="1")
    for name in names:
        command = [sys.executable, __file__, args.file, str(args.radius), "--child", name]
        command += ["--repeats", str(args.repeats), "--threads", str(args.threads)]
        done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
        if done.returncode == 0:
            print(done.stdout.splitlines()[-1], flush=True)
        else:
            why = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            print(json.dumps({"peer": name, "error": why}), flush=True)


if __name__ == "__main__":
    main()
