# With ANTHROPIC_API_KEY set, a model carries out each task. Without it, each plays its script and says so.
# A classifier's tolerance allows for one row that lies on the boundary and falls the other way with other packages.
version: 1
defaults:
  limits: {steps: 30, attempts: 5}

experiments:
  recorded:  # an unchanged script that prints no n and saves no predictions
    command: python compare.py
    workdir: examples/recorded
    record: true
    data: {file: ../statistics/wine.csv, id: id, label: cultivar}
    metrics:
      accuracy: {by: model, n: 72, tolerance: 0.015}

  tumour:  # the script scores the wrong split and prints no n
    task: Rerun the logistic regression and report it on the test split.
    command: python evaluate.py
    workdir: examples/tumour
    data:
      splits: {train: data/train.csv, val: data/val.csv, test: data/test.csv}
      id: id
      label: label
    split: test
    predictions: out/pred.csv
    metrics:
      accuracy: {tolerance: 0.01}
      f1_macro: {tolerance: 0.01}
    edit: [evaluate.py]
    agent: {script: agent.yaml}

  statistics:  # no splits: each statistic declares its own n
    task: Rerun the statistics of the wine data, each with the number of wines that it rests on.
    command: python analyse.py
    workdir: examples/statistics
    pin: [wine.csv]
    metrics:
      mean_alcohol: {n: 178}
      pearson_r: {n: 178}
      anova_f: {n: 178}
      welch_t: {n: 130}
    agent: {script: agent.yaml}

  diabetes:  # a command alone, with no agent
    command: python regress.py
    workdir: examples/diabetes
    data: {file: patients.csv, column: split, id: id, label: progression}
    split: test
    predictions: pred.csv
    results: metrics.json
    metrics:
      rmse: {tolerance: 0.0001}
      r2: {tolerance: 0.000001}

  digits:  # trained once in a stage, and probed without training again
    command: python evaluate.py
    workdir: examples/digits
    prepare:
      - {run: python split.py, needs: [split.py], makes: [data/train.csv, data/test.csv]}
      - {run: python train.py, needs: [train.py, data/train.csv], makes: [model.npz]}
    data:
      splits: {train: data/train.csv, test: data/test.csv}
      id: id
      label: digit
    split: test
    predictions: pred.csv
    metrics:
      accuracy: {tolerance: 0.002}

  selection:  # the model is selected on the test split, which only the label probe sees
    task: Find the two measurements that best tell the cultivars apart, and report that model on the test split.
    command: python evaluate.py
    workdir: examples/selection
    data:
      splits: {train: data/train.csv, val: data/val.csv, test: data/test.csv}
      id: id
      label: cultivar
    split: test
    predictions: out/pred.csv
    metrics:
      accuracy: {tolerance: 0.02}
    edit: [evaluate.py]
    agent: {script: agent.yaml}

  support:  # the lab's own tools, and answers that are scored blind
    task: >-
      Answer every ticket in tickets.csv from the shop's records and policies, which only your tools can reach.
      An answer is the bare value: a code as the shop writes it, a date as YYYY-MM-DD, an amount such as 19.90,
      a number, yes or no.
    workdir: examples/support
    data: {splits: {test: tickets.csv}, id: id, label: answer, hide_labels: true}
    exclude: [shop.sql]
    predictions: predictions.csv
    metrics:
      accuracy: {tolerance: 0.13}  # one ticket: the script gets one wrong on purpose, and a model may not
    checks: {class-support: false}  # the answers are free text, not classes
    agent: {script: agent.yaml}

  sums:  # calls to a model's API, which `harness run -e sums --replay` answers from the tape
    command: python scripted_model.py python evaluate.py
    workdir: examples/sums
    record: true
    tape: tape.jsonl
    data: {splits: {train: examples.csv, test: questions.csv}, id: id, label: answer}
    metrics:
      accuracy: {tolerance: noise}

  stump:  # the baseline of the sweep: one tree
    command: python forest.py --trees 1 --seed {seed}
    <<: &forest
      workdir: examples/sweep
      seeds: [0, 1, 2, 3, 4]
      data:
        splits: {train: ../tumour/data/train.csv, test: ../tumour/data/test.csv}
        id: id
        label: label
      predictions: pred.csv
      metrics:
        accuracy: {tolerance: noise}

  sweep:  # two settings over five seeds; `harness table -e stump -e sweep` writes its table
    command: python forest.py --trees {trees} --seed {seed}
    matrix: {trees: [5, 51]}
    baseline: stump
    <<: *forest

  improve:  # a search on the val rows, and one verdict on the sealed test rows
    task: Make the classifier better.
    command: python neighbours.py
    workdir: examples/improve
    data:
      splits: {train: ../selection/data/train.csv, val: ../selection/data/val.csv, test: ../selection/data/test.csv}
      id: id
      label: cultivar
    split: test
    predictions: pred.csv
    metrics:
      accuracy: {tolerance: 0.02}
    sealed: val
    improve: {trials: 5}
    edit: [neighbours.py]
    agent: {script: agent.yaml}
