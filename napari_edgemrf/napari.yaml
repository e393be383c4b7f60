name: napari-edgemrf
display_name: EdgeMRF
visibility: public
categories: [Segmentation, Measurement, Annotation]
contributions:
  commands:
    - id: napari-edgemrf.workbench
      python_name: napari_edgemrf._napari.workbench:Workbench
      title: Open the workbench
    - id: napari-edgemrf.center
      python_name: napari_edgemrf._napari.docks:CenterDock
      title: Choose the centre
    - id: napari-edgemrf.theta
      python_name: napari_edgemrf._napari.docks:ThetaDock
      title: Tune θ
    - id: napari-edgemrf.inference
      python_name: napari_edgemrf._napari.docks:InferenceDock
      title: Run inference
    - id: napari-edgemrf.read
      python_name: napari_edgemrf._napari.files:get_reader
      title: Open a short-axis cine
    - id: napari-edgemrf.sample
      python_name: napari_edgemrf._napari.files:sample_layers
      title: Generate a beating heart
    - id: napari-edgemrf.real_sample
      python_name: napari_edgemrf._napari.files:real_sample_layers
      title: Download a real cine
    - id: napari-edgemrf.write
      python_name: napari_edgemrf._napari.files:write
      title: Write the results
  widgets:
    - command: napari-edgemrf.workbench
      display_name: Workbench
    - command: napari-edgemrf.center
      display_name: Choose the centre
    - command: napari-edgemrf.theta
      display_name: Tune θ
    - command: napari-edgemrf.inference
      display_name: Run inference
  readers:
    - command: napari-edgemrf.read
      accepts_directories: true
      # DICOM files may have any name, so the reader looks at each file and declines what is not ours.
      filename_patterns: ["*"]
  writers:
    - command: napari-edgemrf.write
      display_name: results
      layer_types: ["shapes+", "image*", "points*", "labels*"]
      filename_extensions: [".edgemrf", ".nii.gz", ".gz", ".json", ".html", ".csv", ".dicom-seg", ".contours"]
  sample_data:
    - command: napari-edgemrf.sample
      key: phantom
      display_name: Beating-heart phantom
    - command: napari-edgemrf.real_sample
      key: biv-me
      display_name: Real short-axis cine (downloads 34 MB)
