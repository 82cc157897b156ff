"""Every operator and rule by name, for labels, commands, specs, `--help` and the tests.

It imports none of them, so that `--help` does not wait for Numba.
"""

# The class in cbl.compress, and the forms of its label. After the name, P% stands for the keyword
# `ratio`, and any other part for its own keyword in lower case.
OPERATORS = {
    "top_k:TopK": ("top:K", "top:P%", "top:K:VALUE_BITS", "top:P%:VALUE_BITS"),
    "rand_k:RandK": ("rand:K", "rand:P%"),
    "qsgd:QSGD": ("qsgd:BITS",),
    "qsgd:NearestQSGD": ("nqsgd:BITS",),
    "qsgd:DeterministicQSGD": ("dqsgd:BITS",),
    "sign:ScaledSign": ("sign",),
    "rms:RMSQuantiser": ("rms",),
    "full:Full": ("full",),
}
OPERATOR_FORMS = ", ".join(form for forms in OPERATORS.values() for form in forms)

# The name, and the class in cbl.rules.
RULES = {
    "compressed": "compressed:CompressedBeliefs",
    "robust": "robust:RobustBeliefs",
    "log-linear": "log_linear:LogLinear",
    "batched": "batched:BatchedGossip",
    "shortlist": "shortlist:ShortlistGossip",
    "clipped": "clipped:ClippedBeliefs",
    "sampling": "sampling:SocialSampling",
    "adapt-combine": "rivals.adapt_combine:AdaptThenCombine",
    "alone": "rivals.alone:NoCommunication",
    "central": "rivals.central:CentralBayes",
    "float16": "rivals.periodic:PeriodicFloat16",
    "partial": "rivals.partial:PartialSharing",
    "tree": "rivals.tree:SpanningTree",
}

NETWORK_FORMS = "path:N, ring:N, torus:N, complete:N, er:N:P, er:N:P:SEED, er-log:N, er-sqrt:N"
