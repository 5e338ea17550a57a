# Model-labelled from the source and the data, before anything was run under the harness. See public_leaks.md.
#   faults  one for each faulty line, which holds the text `at`
#   edits   what had to change for it to run on today's libraries
- path: "Bradenwg/ECE4424-Final_Project/linear-regression.py"
  commit: "6ed2e76"
  kind: [time series]
  n: {mse: [310], rmse: [310], r2: [310]}
  faults:
    - {kind: label in feature, at: "data['MA_5'] = data['Close'].rolling", why: "The unshifted rolling mean includes the row's own Close, the target."}
    - {kind: label in feature, at: "data['MA_20'] = data['Close'].rolling", why: "The unshifted rolling mean includes the row's own Close, the target."}
- path: "Dhananjay9987/Predicting-Household-Electricity-Consumption/main.py"
  commit: "bb7d001"
  kind: [time series]
  n: {mae: [100], r2: [100]}
  faults: []
- path: "RedPokerJoker123/Weathering-Heights/predict.py"
  commit: "fe72090"
  kind: [time series]
  n: {mae: [11263]}
  faults: []
- path: "Mesfrum/gold-price/goldy.ipynb"
  commit: "354765d"
  kind: [time series]
  edits: {"/content/gld": "gld", "gold_data.corr()": "gold_data.corr(numeric_only=True)"}
  n: {r2: [458]}
  faults:
    - {kind: shuffled series, at: "= train_test_split(X,Y", why: "Daily gold prices (lag-1 autocorrelation 0.998) are split at random."}
- path: "Tripathi18/MallSurf/analytics_engine/ml/07_xgboost_model.py"
  commit: "de8c98d"
  # The fault is in columns of the data file; the script that made them is not run.
  kind: []
  n: {r2: [896], mae: [896]}
  faults:
    - {kind: label in feature, at: "X = df.drop(", why: "The features keep sales_per_sqft, revenue_per_visitor, avg_bill_value and category_mean_revenue, which the file holds ready-made from the label."}
- path: "corner1912/Bike-Rental-Prediction/Bike Rental Prediction.ipynb"
  commit: "b2a1ea2"
  # Also prints RMSEs on the 6772 training rows (declared as such) and 10-fold CV on them (677 or 678 rows a fold).
  kind: [time series, cleans by hand]
  n: {rmse: [1693]}
  faults:
    - {kind: shuffled series, at: "model_selection.train_test_split(c_bike", why: "Hourly rentals (lag-1 autocorrelation 0.90) are split at random."}
    - {kind: fitted on test, at: "X_test = scaler.fit_transform(X_test)", why: "A new MinMaxScaler is fitted on the test rows (the model itself is not)."}
- path: "Muhammad-Ehsan1/house-price-prediction-ml/code_file.ipynb"
  commit: "f538e2e"
  # The hold-out and each ShuffleSplit fold have 1451 rows. The best and duplicates labels are borderline.
  kind: [cleans by hand]
  edits: {"['mse','friedman_mse']": "['squared_error']"}
  n: {r2: [1451]}
  faults:
    - {kind: filtered by label, at: "reduced_df = subdf[", why: "Rows are kept only if price per square foot is within one SD of the location's mean."}
    - {kind: filtered by label, at: "return df.drop(exclude_indices", why: "Rows are dropped when their price per square foot is below that of smaller flats."}
    - {kind: best, at: "'best_score': gs.best_score_", why: "Reports the best of four Lasso settings on the same CV test rows, with no outer test."}
    - {kind: duplicates, at: "pd.read_csv(", why: "The file repeats 529 of 13320 rows (4%), and they are not removed."}
- path: "kishumds/Water-Potability/water_potability.ipynb"
  commit: "ce51490"
  kind: [cleans by hand]
  edits: {", hue=data[\\\"ph\\\"]": "", "countplot(data['Potability']": "countplot(x=data['Potability']"}
  n: {accuracy: [800]}
  faults:
    - {kind: copied rows, at: "df_minority_upsampled = resample(", why: "The minority class is resampled with replacement and concatenated before the split."}
- path: "Tharmeem1999/Pima_Indians_Diabetes_Prediction/Pima_Diabetes.ipynb"
  commit: "d0b50fa"
  kind: [cleans by hand]
  n: {accuracy: [138], precision: [138], recall: [138], f1: [138]}
  faults:
    - {kind: label in feature, at: "df1['Glucose'] = df1['Glucose'].fillna(", why: "Blanks in Glucose are filled with the median of the row's own class."}
    - {kind: label in feature, at: "df1['BloodPressure'] = df1['BloodPressure'].fillna(", why: "Blanks in BloodPressure are filled with the median of the row's own class."}
    - {kind: label in feature, at: "df1['SkinThickness'] = df1['SkinThickness'].fillna(", why: "Blanks in SkinThickness are filled with the median of the row's own class."}
    - {kind: label in feature, at: "df1['Insulin'] = df1['Insulin'].fillna(", why: "Blanks in Insulin are filled with the median of the row's own class."}
    - {kind: label in feature, at: "df1['BMI'] = df1['BMI'].fillna(", why: "Blanks in BMI are filled with the median of the row's own class."}
    - {kind: filtered by label, at: "df3 = df2[~(", why: "Outliers of SkinThickness are dropped or kept according to the row's class."}
    - {kind: filtered by label, at: "df4 = df3[~(", why: "Outliers of Insulin are dropped or kept according to the row's class."}
    - {kind: filtered by label, at: "df6 = df5[~(", why: "Outliers of DiabetesPedigreeFunction are dropped or kept according to the row's class."}
    - {kind: filtered by label, at: "df7 = df6.loc[~(", why: "Outliers of Age are dropped or kept according to the row's class."}
- path: "ManishParihar7/Data-Science---Naive-Bayes/NaiveBayes_Assignment.ipynb"
  commit: "a8b18f9"
  # LabelEncoder is refitted on the test file, but the codes of the columns used agree. Features are chosen on training rows. Each file ends in one truncated row.
  kind: [cleans by hand]
  n: {accuracy: [803], precision: [803], recall: [803], f1: [803]}
  faults: []
- path: "abhinav995/Kidney_disease_prediction/kd.ipynb"
  commit: "cc060c2"
  kind: [cleans by hand]
  n: {accuracy: [33]}
  faults: []
- path: "brarajit18/CKD-Prediction-Categorical-Variables-KNN/tutorial.py"
  commit: "71ab908"
  # The arguments of accuracy_score are swapped, but it is symmetric.
  kind: [cleans by hand]
  n: {accuracy: [132]}
  faults: []
- path: "buildbyiqra/student-pass-predictor/train_model.py"
  commit: "1d9baa6"
  kind: []
  n: {accuracy: [200]}
  faults: []
- path: "Code-By-Mahendra/CodeAlpha_car_price_prediction/car_price_prediction.py"
  commit: "8982c59"
  # Only a one-hot encoder is fitted on all rows.
  kind: []
  n: {rmse: [61], r2: [61]}
  faults: []
- path: "swordsbird/TreeEnsembleVis/models/diabetes_rf.py"
  commit: "9c99d8b"
  # SMOTE follows the split. Also prints a declared training accuracy on 480 rows.
  kind: []
  n: {accuracy: [130]}
  faults:
    - {kind: duplicates, at: "pd.read_csv(", why: "The file repeats 269 of its 520 rows."}
- path: "LeenaKH123/telecom_churn_model/ChurnModel1.py"
  commit: "ee4cbfd"
  kind: [cleans by hand]
  n: {accuracy: [1407], precision: [1407], recall: [1407], f1: [1407], roc_auc: [1407]}
  faults: []
- path: "abigalexy/lr_model/churn_model.py"
  commit: "dd44585"
  kind: []
  n: {accuracy: [1409], precision: [1409], recall: [1409], f1: [1409], roc_auc: [1409]}
  faults:
    - {kind: auc of classes, at: "roc_auc_score(y_test,y_predict)", why: "AUC is computed from predicted classes."}
- path: "Chuweic/Sales-Forecasting-Machine-Learning-Project-/sales_forecast.py"
  commit: "4b723b4"
  kind: [time series]
  n: {rmse: [241]}
  faults:
    - {kind: label in feature, at: "out[\"y\"].pct_change(7)", why: "The growth feature uses the row's own target, which it and lag_7 determine exactly."}
- path: "Hari-06-Prakash/Water-Quality-Prediction/train_model.py"
  commit: "fbce307"
  kind: [cleans by hand]
  n: {accuracy: [800], precision: [800], recall: [800], f1: [800]}
  faults:
    - {kind: copied rows, at: "smote.fit_resample(X, y)", why: "SMOTE runs before the split."}
- path: "homerliu1206/ML_titanic/main.py"
  commit: "58284e4"
  # The best label is inferred. The encoder is refitted on one new row, which is never scored. Training accuracies (499 rows) are only plotted.
  kind: [cleans by hand]
  edits: {"/Users/homerliu/Desktop/coding/titanic/": ""}
  n: {accuracy: [215], precision: [215], recall: [215], f1: [215]}
  faults:
    - {kind: swapped, at: "classification_report(ypred_NB, ytest)", why: "Prediction is passed as truth, so precision and recall change places."}
    - {kind: swapped, at: "classification_report(ypred_KNN, ytest)", why: "Prediction is passed as truth, so precision and recall change places."}
    - {kind: swapped, at: "classification_report(ypred_LR, ytest)", why: "Prediction is passed as truth, so precision and recall change places."}
    - {kind: swapped, at: "confusion_matrix(ypred_NB, ytest)", why: "The matrix is transposed against its axis labels."}
    - {kind: swapped, at: "confusion_matrix(ypred_KNN, ytest)", why: "The matrix is transposed against its axis labels."}
    - {kind: swapped, at: "confusion_matrix(ypred_LR, ytest)", why: "The matrix is transposed against its axis labels."}
    - {kind: best, at: "KNeighborsClassifier(n_neighbors = 11)", why: "The hard-coded k=11 is the peak of the script's own sweep of 20 values on the test rows."}
- path: "akashkannan06/CODSOFT/movie_rating_prediction.py"
  commit: "7794ca1"
  kind: [cleans by hand]
  n: {mae: [1132]}
  faults: []
- path: "HARSHIL-DEV06/Sales_Forcasting/train_model.py"
  commit: "a1dc03b"
  # Dated and split in order, but with no lags or rolling features.
  kind: []
  n: {mae: [11], rmse: [11]}
  faults: []
- path: "ahmetasfour/gold-price-prediction/gold_prediction.py"
  commit: "f5d8d49"
  # Also prints shuffled 5-fold CV accuracy on the 1832 training rows (366 or 367 a fold) and declared training accuracies.
  kind: [time series, cleans by hand]
  edits: {"columns=['Date'], axis=1": "columns=['Date']", "df['EUR/USD'].fillna(method='bfill', inplace=True)": "df['EUR/USD'] = df['EUR/USD'].bfill()", "df['SLV'].fillna(method='ffill', inplace=True)": "df['SLV'] = df['SLV'].ffill()", "df['SPX'].fillna(average_spx, inplace=True)": "df['SPX'] = df['SPX'].fillna(average_spx)"}
  n: {accuracy: [458], precision: [458], recall: [458], f1: [458]}
  faults:
    - {kind: label in feature, at: "X = df[['SPX', 'USO', 'SLV', 'EUR/USD', 'GLD']]", why: "The label is GLD cut into bins, and GLD stays among the features."}
    - {kind: shuffled series, at: "= train_test_split(X, y", why: "Daily gold prices (lag-1 autocorrelation 0.998) are split at random."}
    - {kind: best, at: "max_accuracy = max(accuracy_values)", why: "Reports the best of 24 values of k on the test rows."}
    - {kind: other, at: "    X['cluster'] = kmeans.fit_predict(X)", why: "Minor: a KMeans feature is fitted on all rows (here, and again before the SVC)."}
- path: "Kartiki-26/OIBSIP_DataScience_Task3/car_price_prediction.py"
  commit: "4929630"
  kind: [cleans by hand]
  edits: {"C:\\Users\\DELL\\OneDrive\\Desktop\\Oasis\\TASK 3-Car_Price_Prediction_with_Machine_Learning\\": ""}
  n: {mae: [61], mse: [61], rmse: [61], r2: [61]}
  faults: []
