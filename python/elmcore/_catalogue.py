"""The public estimators, and the module of each."""

ESTIMATORS = {
    "DPELMClassifier": "._estimators.dpelm",
    "DPELMRegressor": "._estimators.dpelm",
    "ELMAutoencoder": "._estimators.transformers",
    "ELMClassifier": "._estimators.elm",
    "ELMRegressor": "._estimators.elm",
    "HELMClassifier": "._estimators.helm",
    "HELMRegressor": "._estimators.helm",
    "KernelELMClassifier": "._estimators.kernel",
    "KernelELMRegressor": "._estimators.kernel",
    "MLELMClassifier": "._estimators.mlelm",
    "MLELMRegressor": "._estimators.mlelm",
    "OSELMClassifier": "._estimators.oselm",
    "OSELMRegressor": "._estimators.oselm",
    "OneClassELM": "._estimators.one_class",
    "RandomConvolutions": "._estimators.convolutions",
    "RandomFeatures": "._estimators.transformers",
    "SDAE": "._estimators.sdae",
    "SDAEDPELMClassifier": "._estimators.sdae_dpelm",
    "SDAEDPELMRegressor": "._estimators.sdae_dpelm",
}
