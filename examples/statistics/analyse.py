"""Do three cultivars of wine differ in their chemistry?"""

import pandas as pd
from scipy import stats

wine = pd.read_csv("wine.csv")
first, second, third = (rows for _, rows in wine.groupby("cultivar"))

print(f"mean_alcohol={wine.alcohol.mean():.4f} n={len(wine)}")
print(f"pearson_r={stats.pearsonr(wine.flavanoids, wine.total_phenols).statistic:.4f} n={len(wine)}")
print(f"anova_f={stats.f_oneway(first.alcohol, second.alcohol, third.alcohol).statistic:.3f} n={len(wine)}")
welch = stats.ttest_ind(first.proline, second.proline, equal_var=False)
print(f"welch_t={welch.statistic:.3f} n={len(first) + len(second)}")
