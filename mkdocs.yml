site_name: olives
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Start here: [film-makers.md, researchers.md, dataset-builders.md]
  - Footage: [clips.md, enhancing.md, tracking.md, degrading.md]
  - Datasets: [datasets.md, registration.md, matching.md, building.md, annotating.md]
  - Experiments: [scores.md, bench.md, training.md, other-methods.md, clusters.md]
  - Reference: [api.md, conventions.md, model-card.md, calibration.md, benchmarks.md, architecture.md]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            docstring_section_style: list
            docstring_options: {warnings: false}
