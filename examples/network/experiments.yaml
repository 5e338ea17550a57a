# Apart from the other examples, since it needs PyTorch.
version: 1
experiments:
  network:
    command: python train.py
    record: true
    data:
      splits: {train: ../tumour/data/train.csv, val: ../tumour/data/val.csv, test: ../tumour/data/test.csv}
      id: id
      label: label
    split: test
    metrics:
      accuracy: {tolerance: 0.01}
      loss: {tolerance: 0.005}
