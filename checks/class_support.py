from harness import Attempt, CheckFailed, Skipped, check


@check("class-support", when=lambda experiment: "attempt" if experiment.data and experiment.data.in_code else "before")
def class_support(attempt: Attempt, at_least: int = 10, most_classes: int = 20) -> None:
    """Every class has enough rows in the evaluated split to be scored.

    most_classes: labels with more values than this are taken for numbers or free text.
    """
    split, label = attempt.data.split, attempt.data.spec.label
    if label is None:
        raise Skipped("declare `data.label`")
    splits = attempt.splits
    classes = {value for rows in splits.values() if label in rows for value in rows[label]}
    if len(classes) > most_classes:
        raise Skipped(f"`{label}` has more than {most_classes} values, so it holds no classes")
    sizes = splits[split][label].value_counts()
    if thin := [f"{name} has {sizes.get(name, 0)}" for name in sorted(classes) if sizes.get(name, 0) < at_least]:
        raise CheckFailed(
            f"a class needs {at_least} rows in the {split} split, but {', '.join(thin)}",
            help="make a larger or a stratified split, or lower `at_least`",
        )
