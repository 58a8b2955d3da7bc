# In the checkout: conda env create -f environment.yml && conda activate neembed
name: neembed
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - click>=8.2
  - dask-core>=2025.7
  - distributed>=2025.7
  - fsspec>=2025.3
  - numba>=0.62
  - numpy>=2.0
  - pandas>=2.2.2
  - psutil>=5.9
  - pyarrow>=20
  - scipy>=1.15
  - tqdm>=4.66
  # The optional features
  - faiss-cpu>=1.11
  - matplotlib-base>=3.9
  - networkx>=3.2
  - s3fs>=2025.3
  - scikit-learn>=1.6
  # For the notebooks
  - jupyterlab>=4
  # For the tests
  - flask>=3
  - flask-cors>=5
  - gensim>=4.4
  - ipykernel>=6.29
  - moto>=5.1
  - nbclient>=0.10
  - pyftpdlib>=2
  - pytest>=8
  - pytest-timeout>=2.3
  - pytest-xdist>=3.6
  - threadpoolctl>=3.1
  - python-duckdb>=1.2
  # The project itself. Everything that it needs to run is listed above.
  - pip
  - pip:
      - .
