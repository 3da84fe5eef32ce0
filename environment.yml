# conda env create -f environment.yml && conda activate spklib && spk fetch codecs
name: spklib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - -r requirements.lock
      - -e .
