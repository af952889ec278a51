site_name: skstgcl
site_description: Anomaly detection for cloud service metrics, as a scikit-learn estimator
strict: true
use_directory_urls: false # so that the site also opens from disk

theme:
  name: readthedocs
  highlightjs: false # it would load from a CDN

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - From Prometheus to a page: watch.md
  - Backtest: backtest.md
  - Confirm and dismiss: feedback.md
  - Input data: input.md
  - Files and Prometheus: files.md
  - Command line: command-line.md
  - Production use: production.md
  - Thresholds and drift: thresholds.md
  - Pipelines and tuning: tuning.md
  - sktime: sktime.md
  - Large systems: scale.md
  - Saved models: saving.md
  - The method: method.md
  - Constants: constants.md
  - Real datasets: datasets.md
  - Benchmarks: benchmarks.md
  - The paper's experiments: experiments.md
  - API reference: api.md
  - Architecture: architecture.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

extra_css: [tables.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
