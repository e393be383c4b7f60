"""Writers of NIfTI and York files."""

import nibabel
import numpy as np
from scipy.io import savemat

from napari_edgemrf import contours


def write_nifti(path, array, zooms, unit="mm"):
    image = nibabel.Nifti1Image(array, np.diag([*zooms, 1]))
    image.header.set_xyzt_units(unit)
    image.to_filename(path)
    return path


def write_york(folder, phantom):
    savemat(
        folder / "sol_yxzt_pat3.mat",
        {"sol_yxzt": np.asarray(phantom.study.images).transpose(2, 3, 1, 0)},
    )
    cells = np.empty(phantom.endo.shape[1::-1], object)
    for (z, t), _ in np.ndenumerate(cells):
        cells[z, t] = np.array([[-99999]])
        if contours.exists(phantom.endo[t, z]):
            inner, outer = (wall[t, z, ::4, ::-1] + 1 for wall in (phantom.endo, phantom.epi))
            cells[z, t] = np.vstack([inner, [0, 0], outer])
    savemat(folder / "manual_seg_32points_pat3.mat", {"manual_seg_32points": cells})
    gap, pixel, _ = phantom.study.spacing
    (folder / "metadata.txt").write_text(f"subject pixel slice\nPat30 9 9\nPat3 {pixel} {gap}\n")
    return folder
