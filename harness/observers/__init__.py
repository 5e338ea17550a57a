"""Every source of a number: printed output, results files, suites, samples and the recorder."""
