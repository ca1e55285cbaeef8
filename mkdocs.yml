site_name: jaxids
site_description: Train, compare and run flow-based network intrusion detectors in JAX
use_directory_urls: false # so that the site opens from a folder, with no server

theme:
  name: readthedocs
  highlightjs: false # code is coloured when the site is built
  navigation_depth: 2
extra_css: [site.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/reference.py:ExampleSections]
            show_root_heading: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_", "^__call__$"]
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            show_root_full_path: false

nav:
  - Start here: index.md
  - For the analyst:
      - analyst.md
      - alerts.md
      - files.md
      - columns.md
  - For the researcher:
      - researcher.md
      - studies.md
      - datasets.md
      - configs.md
      - tuning.md
      - extending.md
      - scorers.md
      - library.md
      - devices.md
  - The methods:
      - incidents.md
      - detector.md
      - rnn-abc.md
      - icso-rnn.md
      - optinet.md
      - optimizers.md
      - selection.md
      - evasion.md
      - reproduction.md
      - speed.md
  - Reference:
      - reference/commands.md
      - jaxids: reference/jaxids.md
      - jaxids.data: reference/jaxids.data.md
      - jaxids.behaviour: reference/jaxids.behaviour.md
      - jaxids.alerts.incidents: reference/jaxids.alerts.incidents.md
      - jaxids.scorers: reference/jaxids.scorers.md
      - jaxids.models: reference/jaxids.models.md
      - jaxids.optimizers: reference/jaxids.optimizers.md
      - jaxids.problems: reference/jaxids.problems.md
      - jaxids.selection: reference/jaxids.selection.md
      - jaxids.studies: reference/jaxids.studies.md
      - jaxids.core: reference/jaxids.core.md
      - architecture.md
