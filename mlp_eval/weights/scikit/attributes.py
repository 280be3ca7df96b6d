"""Each estimator's attributes, in any release from 1.0 on. Those that no reader uses only served `fit`."""

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
NETWORKS = ("MLPClassifier", "MLPRegressor")
LINEAR_CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV", "SGDClassifier")
WITH_LINKS = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")
LINEAR_REGRESSORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("MultiTaskLasso", "MultiTaskLassoCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV"),
    *("Lars", "LarsCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "BayesianRidge", "ARDRegression"),
    *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV", "SGDRegressor", "HuberRegressor"),
    *("PassiveAggressiveRegressor", "QuantileRegressor", "TheilSenRegressor", "LinearSVR", *WITH_LINKS),
)
UNIVARIATE = ("SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe")
WITH_STORED_MASKS = ("RFE", "RFECV", "SequentialFeatureSelector")
PROJECTIONS = ("PCA", "IncrementalPCA", "TruncatedSVD")

COMMON = r"n_features_in_|feature_names_in_|_sklearn_\w+|_skl_\w+|_metadata_request"
_BY_KINDS = {
    NETWORKS: """activation coefs_ intercepts_ out_activation_ n_layers_ classes_ _label_binarizer
        alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes learning_rate
        learning_rate_init loss max_fun max_iter momentum n_iter_no_change nesterovs_momentum power_t
        random_state shuffle solver tol validation_fraction verbose warm_start
        best_loss_ best_validation_score_ loss_ loss_curve_ n_iter_ n_outputs_ t_ validation_scores_
        _best_coefs _best_intercepts _coef_indptr _intercept_indptr _no_improvement_count _optimizer
        _random_state""",
    (*LINEAR_CLASSIFIERS, *LINEAR_REGRESSORS): """coef_ intercept_ classes_ multi_class solver loss
        _base_loss _link_instance
        C C_ Cs Cs_ X_offset_ X_scale_ active_ alpha alpha_ alpha_1 alpha_2 alpha_init alpha_per_target alphas
        alphas_ average best_score_ breakdown_ class_weight coef_path_ coefs_paths_ compute_score copy copy_X
        criterion criterion_ cv cv_alphas_ cv_results_ cv_values_ dual dual_gap_ early_stopping eps eps_
        epsilon eta0 family fit_intercept fit_path gcv_mode intercept_scaling jitter l1_ratio l1_ratio_
        l1_ratios l1_ratios_ lambda_ lambda_1 lambda_2 lambda_init learning_rate link loss_function_ max_iter
        max_n_alphas max_subpopulation mse_path_ n_alphas n_iter n_iter_ n_iter_no_change n_jobs
        n_nonzero_coefs n_nonzero_coefs_ n_subpopulation_ n_subsamples noise_variance noise_variance_
        normalize outliers_ penalty positive power power_t precompute quantile random_state rank_ refit scale_
        scores_ scoring selection shuffle sigma_ singular_ solver_ solver_options store_cv_results
        store_cv_values t_ threshold_lambda tol use_legacy_attributes validation_fraction verbose warm_start
        _average_coef _average_intercept _standard_coef _standard_intercept _expanded_class_weight
        _family_instance _loss_function_ _max_subpopulation _normalize _residues _store_cv_results
        _alphas""",
    ("StandardScaler",): "with_mean with_std mean_ scale_ var_ copy n_samples_seen_",
    ("MinMaxScaler",): "clip min_ scale_ feature_range data_min_ data_max_ data_range_ copy n_samples_seen_",
    ("MaxAbsScaler",): "clip scale_ max_abs_ copy n_samples_seen_",
    ("RobustScaler",): "with_centering with_scaling center_ scale_ quantile_range unit_variance copy",
    ("Normalizer",): "norm copy",
    ("Binarizer",): "threshold copy",
    ("PowerTransformer",): "method lambdas_ standardize _scaler copy",
    ("QuantileTransformer",): """quantiles_ references_ output_distribution copy ignore_implicit_zeros
        n_quantiles n_quantiles_ random_state subsample""",
    ("FunctionTransformer",): """func kw_args inverse_func inv_kw_args feature_names_out accept_sparse
        check_inverse validate""",
    PROJECTIONS: """components_ mean_ whiten explained_variance_ algorithm batch_size batch_size_ copy
        explained_variance_ratio_ iterated_power n_components n_components_ n_features_ n_iter n_oversamples
        n_samples_ n_samples_seen_ noise_variance_ power_iteration_normalizer random_state singular_values_
        svd_solver tol var_ _fit_svd_solver""",
    ("PolynomialFeatures",): """degree include_bias interaction_only order n_output_features_
        n_input_features_ _max_degree _min_degree _n_out_full""",
    ("OneHotEncoder", "OrdinalEncoder"): """categories_ handle_unknown drop_idx_ unknown_value dtype sparse
        sparse_output encoded_missing_value feature_name_combiner _default_to_infrequent_mappings
        _drop_idx_after_grouping _infrequent_enabled _infrequent_indices _missing_indices
        categories drop max_categories min_frequency _n_features_outs""",
    ("LabelEncoder",): "classes_",
    ("SimpleImputer",): """statistics_ missing_values strategy keep_empty_features add_indicator indicator_
        _fill_dtype _fit_dtype copy fill_value verbose""",
    ("MissingIndicator",): "features_ missing_values error_on_new features sparse _n_features _precomputed",
    (*UNIVARIATE, "GenericUnivariateSelect"): "scores_ pvalues_ k percentile alpha mode param score_func",
    ("VarianceThreshold",): "variances_ threshold",
    WITH_STORED_MASKS: """support_ cv cv_results_ direction estimator estimator_ grid_scores_
        importance_getter min_features_to_select n_features_ n_features_to_select n_features_to_select_ n_jobs
        ranking_ scoring step tol verbose""",
    ("SelectFromModel",): """estimator estimator_ importance_getter max_features max_features_ norm_order
        prefit threshold""",
    ("ColumnTransformer",): """transformers_ _transformer_to_input_indices transformer_weights sparse_output_
        verbose_feature_names_out force_int_remainder_cols n_jobs output_indices_ remainder sparse_threshold
        transformers verbose _columns _n_features _name_to_fitted_passthrough _remainder
        _transformers_feature_names_out""",
    ("FeatureUnion",): """transformer_list transformer_weights verbose_feature_names_out n_jobs verbose
        _transformers_feature_names_out""",
    ("Pipeline",): "steps memory transform_input verbose",
    ("FrozenEstimator",): "estimator",
    ("TransformedTargetRegressor",): """regressor_ transformer_ check_inverse func inverse_func regressor
        transformer _training_dim""",
    THRESHOLDS: """estimator estimator_ threshold best_threshold_ pos_label response_method _curve_scorer
        best_score_ cv cv_results_ n_jobs random_state refit scoring store_cv_results thresholds""",
    SEARCHES: """best_estimator_ best_index_ best_params_ best_score_ cv cv_results_ error_score estimator iid
        multimetric_ n_iter n_jobs n_splits_ param_distributions param_grid pre_dispatch random_state refit
        refit_time_ return_train_score scorer_ scoring verbose
        aggressive_elimination factor max_resources max_resources_ min_resources min_resources_ n_candidates
        n_candidates_ n_iterations_ n_possible_iterations_ n_remaining_candidates_ n_required_iterations_
        n_resources_ resource _checked_cv_orig _n_samples_orig""",
}
ATTRIBUTES = {kind: set(names.split()) for kinds, names in _BY_KINDS.items() for kind in kinds}
