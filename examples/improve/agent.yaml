# What the scripted agent does when there is no model. The first trial is lucky, and the second is a real gain.
- edit_file: {path: neighbours.py, old: NEIGHBOURS = 5, new: NEIGHBOURS = 19}
- trial: {command: python neighbours.py, note: 19 neighbours}
- edit_file: {path: neighbours.py, old: scale = 1, new: scale = known.std(axis=0)}
- trial: {command: python neighbours.py, note: standardised features}
- submit: {command: python neighbours.py, summary: "It now uses 19 neighbours, and standardised features."}
