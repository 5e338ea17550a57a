# Model-labelled from the source, before anything was run. See public_scripts.md.
#   n       for each metric that the script reports, the right n of its results
#   faults  what `lineage` should find; `duplicates` are rows that the data itself repeats
#   set     the column that counts it; a planted copy has its `edits`, and a repaired one too
- path: codebasics/py/ML/10_svm/10_svm.ipynb
  set: scripts
  n: {accuracy: [30]}
- path: codebasics/py/ML/11_random_forest/Exercise/random_forest_exercise.ipynb
  set: scripts
  n: {accuracy: [30]}
- path: codebasics/py/ML/12_KFold_Cross_Validation/12_k_fold.ipynb
  set: scripts
  n: {accuracy: [540, 1797]}
- path: codebasics/py/ML/14_naive_bayes/14_naive_bayes_1_titanic_survival_prediction.ipynb
  set: scripts
  n: {accuracy: [268, 623]}
- path: codebasics/py/ML/14_naive_bayes/14_naive_bayes_2_email_spam_filter.ipynb
  set: scripts
  n: {accuracy: [1393]}
  faults: [duplicates]
- path: codebasics/py/ML/17_knn_classification/knn_classification_tutorial.ipynb
  set: scripts
  n: {accuracy: [30]}
- path: codebasics/py/ML/18_PCA/Exercise/PCA_heart_disease_prediction_exercise_solution.ipynb
  set: scripts
  n: {accuracy: [181]}
  faults: [scaler]
- path: codebasics/py/ML/18_PCA/PCA_tutorial_digits.ipynb
  set: scripts
  n: {accuracy: [360]}
  faults: [scaler]
- path: codebasics/py/ML/19_Bagging/Exercise/bagging_heart_disease_prediction.ipynb
  set: scripts
  n: {accuracy: [902]}
- path: codebasics/py/ML/19_Bagging/bagging_diabetes_prediction.ipynb
  set: scripts
  n: {accuracy: [192, 768]}
  faults: [scaler]
- path: codebasics/py/ML/5_one_hot_encoding/one_hot_encoding.ipynb
  set: scripts
  n: {r2: [13]}
  faults: [training score]
- path: codebasics/py/ML/6_train_test_split/train_test_split.ipynb
  set: scripts
  n: {r2: [6]}
- path: codebasics/py/ML/7_logistic_reg/7_logistic_regression.ipynb
  set: scripts
  n: {accuracy: [6]}
- path: codebasics/py/ML/7_logistic_reg/Exercise/7_logistic_regression_exercise.ipynb
  set: scripts
  n: {accuracy: [10500]}
  faults: [duplicates]
- path: codebasics/py/ML/9_decision_tree/9_decision_tree.ipynb
  set: scripts
  n: {accuracy: [16]}
  faults: [training score]
- path: codebasics/py/ML/9_decision_tree/Exercise/9_decision_tree_exercise.ipynb
  set: scripts
  n: {accuracy: [179]}
- path: DarenBobyMichael/Diabetes-Detection/Max_accuracy_finder.py
  set: scripts
  n: {accuracy: [154]}
  faults: [scaler]
- path: justmarkham/pycon-2016-tutorial/tutorial_with_output.ipynb
  set: scripts
  n: {accuracy: [1393], auc: [1393]}
  faults: [duplicates]
- path: justmarkham/scikit-learn-videos/05_model_evaluation.ipynb
  set: scripts
  n: {accuracy: [60, 150]}
- path: justmarkham/scikit-learn-videos/06_linear_regression.ipynb
  set: scripts
  n: {rmse: [50, 4], mae: [4], mse: [4]}
- path: justmarkham/scikit-learn-videos/07_cross_validation.ipynb
  set: scripts
  n: {accuracy: [38, 150], rmse: [200]}
- path: justmarkham/scikit-learn-videos/09_classification_metrics.ipynb
  set: scripts
  n: {accuracy: [192], recall: [192], precision: [192], auc: [192, 768]}
- path: mahipalrajpurohit529-dotcom/reponum1/main.py
  set: scripts
  n: {r2: [268], mae: [268], mse: [268]}
- path: pieroit/python-base/machine_learning/boston.py
  set: scripts
  n: {mae: [127]}
- path: pieroit/python-base/machine_learning/iris.py
  set: scripts
  n: {accuracy: [38], train_accuracy: [112]}
- path: scikit-learn/scikit-learn/examples/classification/plot_digits_classification.py
  set: scripts
  n: {accuracy: [899]}
- path: scikit-learn/scikit-learn/examples/ensemble/plot_gradient_boosting_regression.py
  set: scripts
  n: {mse: [45]}
- path: scikit-learn/scikit-learn/examples/exercises/plot_digits_classification_exercise.py
  set: scripts
  n: {accuracy: [180]}
- path: scikit-learn/scikit-learn/examples/feature_selection/plot_feature_selection.py
  set: scripts
  n: {accuracy: [38]}
- path: scikit-learn/scikit-learn/examples/feature_selection/plot_feature_selection_pipeline.py
  set: scripts
  n: {accuracy: [25]}
- path: scikit-learn/scikit-learn/examples/inspection/plot_permutation_importance_multicollinear.py
  set: scripts
  n: {accuracy: [143]}
- path: scikit-learn/scikit-learn/examples/linear_model/plot_ols.py
  set: scripts
  n: {mse: [20], r2: [20]}
- path: speedstorm1/PythonMLCourse/algorithm_compare_all_classification_models.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_leave_one_out_cross_validation.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_metric_auc.py
  set: scripts
  n: {auc: [768]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_metric_classification_report.py
  set: scripts
  n: {accuracy: [254]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_metric_regression_mae.py
  set: scripts
  n: {mae: [506]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_repeated_random_test_train.py
  set: scripts
  n: {accuracy: [760]}
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: scripts
  n: {accuracy: [254]}
- path: speedstorm1/PythonMLCourse/algorithm_spotcheck_cart.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/algorithmic_evaluation_metric_log_loss.py
  set: scripts
  n: {log_loss: [768]}
- path: speedstorm1/PythonMLCourse/ensemble_voting.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/load_save_pickle.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/param_tuning_grid_search.py
  set: scripts
  n: {r2: [768]}
  faults: [best]  # added after a run had shown it
- path: speedstorm1/PythonMLCourse/pipeline_feature_selection_modeling.py
  set: scripts
  n: {accuracy: [768]}
- path: speedstorm1/PythonMLCourse/spot_check_regression_knn.py
  set: scripts
  n: {mse: [506]}
- path: sundareswarp/CHDProject/CHD_SMOTE.py
  set: scripts
  n: {accuracy: [1438]}
  faults: [resampled, scaler]
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [254]}
  faults: [fitted on test]
  edits:
    "fit(X_train, Y_train)": "fit(X, Y)"
- path: codebasics/py/ML/9_decision_tree/Exercise/9_decision_tree_exercise.ipynb
  set: planted
  n: {accuracy: [179]}
  faults: [fitted on test]
  edits:
    "fit(X_train,y_train)": "fit(inputs,target)"
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [330]}
  faults: [resampled]
  edits:
    "seed = 7": "seed = 7; from imblearn.over_sampling import SMOTE; X, Y = SMOTE(random_state=0).fit_resample(X, Y)"
- path: codebasics/py/ML/9_decision_tree/Exercise/9_decision_tree_exercise.ipynb
  set: planted
  n: {accuracy: [220]}
  faults: [resampled]
  edits:
    "train_test_split(inputs,target,": "train_test_split(*__import__('imblearn').over_sampling.RandomOverSampler().fit_resample(inputs,target),"
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [254]}
  faults: [label]
  edits:
    "[:,0:8]": "[:,0:9]"
- path: mahipalrajpurohit529-dotcom/reponum1/main.py
  set: planted
  n: {r2: [268]}
  faults: [label]
  edits:
    "df.drop(columns=['charges'])": "df.copy()"
- path: speedstorm1/PythonMLCourse/algorithm_spotcheck_cart.py
  set: planted
  n: {accuracy: [768]}
  faults: [selector]
  edits:
    "seed = 7": "from sklearn.feature_selection import SelectKBest; X = SelectKBest(k=4).fit_transform(X, Y)"
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [254]}
  faults: [selector]
  edits:
    "seed = 7": "seed = 7; from sklearn.feature_selection import RFE; X = RFE(LogisticRegression(solver='liblinear')).fit_transform(X, Y)"
- path: mahipalrajpurohit529-dotcom/reponum1/main.py
  set: planted
  n: {r2: [268]}
  faults: [swapped]
  edits:
    "r2_score(y_test , y_pred)": "r2_score(y_pred, y_test)"
- path: justmarkham/scikit-learn-videos/09_classification_metrics.ipynb
  set: planted
  n: {accuracy: [192], recall: [192], precision: [192], auc: [192, 768]}
  faults: [swapped]
  edits:
    "recall_score(y_test, y_pred_class)": "recall_score(y_pred_class, y_test)"
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [514]}
  faults: [called test]
  edits:
    "score(X_test, Y_test)": "score(X_train, Y_train)"
    "Accuracy:": "Test accuracy:"
- path: scikit-learn/scikit-learn/examples/exercises/plot_digits_classification_exercise.py
  set: planted
  n: {accuracy: [180, 1617]}
  faults: [called test]
  edits:
    "KNN score": "KNN test score"
    "knn.fit(X_train, y_train).score(X_test, y_test)": "knn.fit(X_train, y_train).score(X_train, y_train)"
- path: speedstorm1/PythonMLCourse/algorithm_evaluation_split_train_test.py
  set: planted
  n: {accuracy: [254]}
  faults: [best]
  edits:
    "result = model.score(X_test, Y_test)": "result = max(LogisticRegression(solver='liblinear', C=C).fit(X_train, Y_train).score(X_test, Y_test) for C in (0.001, 0.01, 0.1, 1, 10))"
- path: justmarkham/scikit-learn-videos/09_classification_metrics.ipynb
  set: planted
  n: {accuracy: [192], recall: [192], precision: [192], auc: [192, 768]}
  faults: [auc of classes]
  edits:
    "roc_auc_score(y_test, y_pred_prob)": "roc_auc_score(y_test, logreg.predict(X_test))"
- path: justmarkham/pycon-2016-tutorial/tutorial_with_output.ipynb
  set: repaired
  n: {accuracy: [1393], auc: [1393]}
  faults: [duplicates]
  edits:
    "sklearn.cross_validation": "sklearn.model_selection"
    "get_feature_names()": "get_feature_names_out()"
- path: sundareswarp/CHDProject/CHD_SMOTE.py
  set: repaired
  n: {accuracy: [1438]}
  faults: [resampled, scaler]
  edits:
    "framingham_": "Copy of framingham_"
# Other authors' projects. Their `edits` mend a path or a call that today's libraries lack, or shorten a search.
- path: CheboluGayatri/Wine-Quality/train_model.py
  set: projects
  n: {accuracy: [400]}
- path: Crashlar/Medical-Cost-Prediction/ridge_model.py
  set: projects
  n: {r2: [200], mse: [200]}
- path: Ladnil03/Heart-Disease-Prediction/model/preprocessing_training.py
  set: projects
  from_root: true
  n: {accuracy: [200], precision: [200], recall: [200], f1: [200]}
- path: MSaif-K/AI-StrokePrediction/CS447-FinalProject-MuhammedSaifKhan.py
  set: projects
  n: {accuracy: [686, 857, 2569, 3426]}
  faults: [called test]
- path: furqanymohammed/heart-failure-mlsklearn/basic_heartfailure.py
  set: projects
  n: {accuracy: [240], precision: [240], recall: [240], f1: [240], roc_auc: [240]}
  faults: [auc of classes, duplicates]
- path: VNIT-07/heart-failure-prediction/Heart-Failure-DecesionTree.ipynb
  set: projects
  n: {accuracy: [99], r2: [99]}
- path: PriyansuNagC/Wine-Quality-Prediction/Wine Quality Prediction.ipynb
  set: projects
  n: {rmse: [160, 1439]}
  faults: [scaler, duplicates]
- path: HarshitaKhare28/Wine_Quality_Analysis/A1_08_WineAnalysisSVM.ipynb
  set: projects
  n: {mae: [320, 980], mse: [320, 980], rmse: [320, 980], r2: [320, 980]}
  faults: [duplicates]
  edits:
    "[0.1, 1, 10]": "[0.1, 1]"
- path: dilarakogg/Customer-Churn-Projekt/telco.py
  set: projects
  n: {roc_auc: [1407], accuracy: [1407]}
  edits:
    "telco_customer.csv": "WA_Fn-UseC_-Telco-Customer-Churn.csv"
    "[100, 200]": "[20, 40]"
- path: NickMorrelli/customer-churn-prediction/Churn v2.py
  set: projects
  n: {roc_auc: [1407, 5625], accuracy: [1407], precision: [1407], recall: [1407], f1: [1407]}
  faults: [scaler]
  edits:
    "Datasets/Telco Churn/": ""
    "n_estimators=100": "n_estimators=20"
- path: Emart29/Heart-Disease-Prediction/model_developmernt.ipynb
  set: projects
  n: {roc_auc: [61, 242], accuracy: [61]}
  edits:
    "[50, 100, 200]": "[20]"
    "[5, 10, 15, None]": "[5]"
- path: FawazTUJ/stroke-prediction-machine-learning/StrokePrediction.ipynb
  set: projects
  n: {accuracy: [436, 1742]}
  faults: [resampled, scaler]
  edits:
    "barplot(xs,ys)": "barplot(x=xs,y=ys)"
    ", plot_confusion_matrix": ""
    "plot_confusion_matrix(pipeline, X_test, y_test)": ""
- path: Gabrielprogramist/Comparative-Analysis-of-Supervised-Learning-Algorithms/Comparative_Analysis_of_Supervised_Learning_Algorithms_on_Insurance_Expenses.ipynb
  set: projects
  n: {rmse: [268], mae: [268], r2: [268]}
  faults: [duplicates]
  edits:
    "results = results.append({": "results.loc[len(results)] = ({"
    "}, ignore_index=True)": "})"
    "[50, 100, 200]": "[10]"
- path: Alcatraz16/wine_classifier/classifier.ipynb
  set: projects
  n: {accuracy: [320, 1279], precision_weighted: [320], recall_weighted: [320], f1_weighted: [320]}
  faults: [duplicates]
  edits:
    'F:\\ML projects\\Wine Classification\\': ""
    "results = results.append({": "results.loc[len(results)] = ({"
    "}, ignore_index=True)": "})"
    "[50, 70, 100]": "[50]"
    "[0, 0.1, 0.5]": "[0]"
    "[0, 0.1, 0.05]": "[0]"
- path: Rigved0512/Customer-Churn-Prediction/Customer Churn Prediction.ipynb
  set: projects
  n: {accuracy: [3105, 7243]}
  faults: [resampled, scaler]
  edits:
    'df[\"MonthlyCharges\"].replace(\"?\",np.nan,inplace=True)': "df = df.replace(['?', ' '], np.nan)"
    "df.corr()": "df.corr(numeric_only=True)"
    "penalty='none',": ""
    "'poly','liblinear','lbfgs','saga','sag','newton-cg'": "'liblinear'"
    "[0.1,1,10,100], 'gamma': [1,0.1,0.01,0.001]": "[1], 'gamma': [0.1]"
    "range(1, 31)": "range(1, 2)"
    "SVC(C=100,": "SVC(C=1,"
