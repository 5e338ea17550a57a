"""The table of all that the recorder watches. A role names the watcher that reads such a call, in `patching`."""

# A call that one of these makes is the library's business, unless it only passes on a call of the script's.
LIBRARIES = ("sklearn.", "imblearn.", "xgboost.", "lightgbm.", "scipy.stats.", "statsmodels.")
PASSING_ON = ("sklearn.utils.", "sklearn.metrics._scorer")

# scikit-learn's metrics, and the name of what each returns.
METRICS = {
    "accuracy_score": "accuracy",
    "balanced_accuracy_score": "balanced_accuracy",
    "top_k_accuracy_score": "top_k_accuracy",
    "precision_score": "precision",
    "recall_score": "recall",
    "f1_score": "f1",
    "fbeta_score": "fbeta",
    "jaccard_score": "jaccard",
    "matthews_corrcoef": "mcc",
    "cohen_kappa_score": "cohen_kappa",
    "hamming_loss": "hamming_loss",
    "zero_one_loss": "zero_one_loss",
    "roc_auc_score": "roc_auc",
    "roc_curve": "roc_auc",  # its area, which scripts take with `auc`
    "average_precision_score": "average_precision",
    "log_loss": "log_loss",
    "brier_score_loss": "brier",
    "hinge_loss": "hinge_loss",
    "r2_score": "r2",
    "explained_variance_score": "explained_variance",
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_squared_log_error": "msle",
    "root_mean_squared_log_error": "rmsle",
    "mean_absolute_percentage_error": "mape",
    "median_absolute_error": "median_absolute_error",
    "max_error": "max_error",
    "mean_pinball_loss": "pinball_loss",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    "adjusted_rand_score": "adjusted_rand",
    "adjusted_mutual_info_score": "adjusted_mutual_info",
    "normalized_mutual_info_score": "normalized_mutual_info",
    "homogeneity_score": "homogeneity",
    "completeness_score": "completeness",
    "v_measure_score": "v_measure",
    "precision_recall_fscore_support": "precision recall f1",
    "classification_report": "",  # whatever the metrics that it calls return
}

# SciPy's tests: the name of the statistic, and how its rows are counted.
TESTS = {
    "pearsonr": ("pearson", "pairs"),
    "spearmanr": ("spearman", "pairs"),
    "kendalltau": ("kendall_tau", "pairs"),
    "pointbiserialr": ("point_biserial", "pairs"),
    "linregress": ("slope", "pairs"),
    "ttest_rel": ("t_statistic", "pairs"),
    "wilcoxon": ("w_statistic", "pairs"),
    "friedmanchisquare": ("chi2", "pairs"),
    "ttest_1samp": ("t_statistic", "first"),
    "shapiro": ("w_statistic", "first"),
    "normaltest": ("statistic", "first"),
    "ttest_ind": ("t_statistic", "groups"),
    "mannwhitneyu": ("u_statistic", "groups"),
    "ranksums": ("z_statistic", "groups"),
    "ks_2samp": ("ks_statistic", "groups"),
    "f_oneway": ("f_statistic", "groups"),
    "kruskal": ("h_statistic", "groups"),
    "levene": ("w_statistic", "groups"),
    "bartlett": ("statistic", "groups"),
    "chisquare": ("chi2", "counts"),
    "chi2_contingency": ("chi2", "counts"),
    "fisher_exact": ("odds_ratio", "counts"),
}

# Attributes of a statsmodels result. One without a name here binds only where the output names it as declared.
FITTED = {
    "rsquared": "r2",
    "rsquared_adj": "adjusted_r2",
    **dict.fromkeys(("fvalue", "f_pvalue", "aic", "llf", "params", "bse", "tvalues", "pvalues"), ""),
}

# Functions, by the package that defines them.
FUNCTIONS = {
    "sklearn.metrics": dict.fromkeys(METRICS, "metric"),
    "sklearn.model_selection": {
        "train_test_split": "split",
        "cross_val_score": "cross_validate",
        "cross_validate": "cross_validate",
        "cross_val_predict": "cross_predict",
        "_fit_and_score": "fold",
    },
    "sklearn.preprocessing": dict.fromkeys(("scale", "minmax_scale", "maxabs_scale", "robust_scale"), "scale"),
    "sklearn.utils": {"resample": "redraw", "shuffle": "redraw"},
    "scipy.stats": dict.fromkeys(TESTS, "test"),
}

_ESTIMATOR = {
    **dict.fromkeys(("fit", "partial_fit", "fit_transform", "fit_predict"), "fit"),
    **dict.fromkeys(("predict", "predict_proba", "decision_function"), "predict"),
    "transform": "transform",
    "score": "score",
    "fit_resample": "resample",
}
# Methods, by the module and name of a class. They are watched in all its subclasses, whoever defines them.
METHODS = {
    "sklearn.base": {"BaseEstimator": _ESTIMATOR},
    "sklearn.model_selection._split": {
        name: {"split": "folds"} for name in ("BaseCrossValidator", "BaseShuffleSplit", "_RepeatedSplits")
    },
    "statsmodels.base.model": {"Model": {"fit": "regression"}},
}

# Where a notebook's kernel is given what a cell shows: the module, the class and the method.
DISPLAYS = {
    "ipykernel.iostream": ("OutStream", "write"),
    "ipykernel.displayhook": ("ZMQShellDisplayHook", "write_format_data"),
    "ipykernel.zmqshell": ("ZMQDisplayPublisher", "publish"),
}

# What a transformer learns from its rows, by a class that it derives from or by its package. The first match counts.
LEARNS = {
    "VarianceThreshold": "",
    **dict.fromkeys(("SelectorMixin", "LinearDiscriminantAnalysis", "TargetEncoder", "_PLS"), "labels"),
    "NeighborhoodComponentsAnalysis": "labels",
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"), "inputs"),
    **dict.fromkeys(("QuantileTransformer", "PowerTransformer", "sklearn.impute", "sklearn.decomposition"), "inputs"),
}
