"""From a LAS or LAZ file to one with normals, by laspy and Open3D.

python cloud_file_peer.py FILE RADIUS OUT
"""

import sys

import laspy
import numpy as np
import open3d as o3d


def main() -> None:
    source, radius, target = sys.argv[1:]
    las = laspy.read(source)
    xyz = las.xyz
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(xyz - xyz.mean(axis=0)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamRadius(float(radius)))
    names = ["nx", "ny", "nz"]
    las.add_extra_dims([laspy.ExtraBytesParams(name, np.float32) for name in names])
    for name, column in zip(names, np.asarray(cloud.normals).T, strict=True):
        las[name] = column
    las.write(target)


if __name__ == "__main__":
    main()
