"""American words that Britain spells otherwise."""

# Each rule: stems, the American ending and the British one, and what may follow them.
_RULES = (
    (
        "arm behavi cand clam col demean endeav fav ferv flav harb hon hum lab neighb od parl rig "
        "rum savi sav splend val vap vig",
        ("or", "our"),
        ",s,ed,ing,able,ably,ful,ite,ites,hood,hoods,al",
    ),
    (
        "agon apolog author capital categor central character civil critic custom emphas energ "
        "familiar final general global harmon industrial jeopard legal local maxim memor minim "
        "mobil modern normal optim organ personal popular priorit real recogn revolution scrutin "
        "social special stabil standard summar symbol sympath util visual",
        ("iz", "is"),
        "e,es,ed,ing,er,ers,ation,ations,ational",
    ),
    ("anal catal paral", ("yz", "ys"), "e,es,ed,ing"),
    ("calib cent fib kilomet lit meag somb spect theat", ("er", "re"), ",s"),
    (
        "cance channe counse fue labe leve marve mode quarre signa tota trave",
        ("l", "ll"),
        "ed,ing,er,ers,or,ors,ous",
    ),
    ("defen offen preten", ("se", "ce"), ",s,less"),
    ("catalo dialo", ("g", "gue"), ",s"),
    ("enro fulfi", ("ll", "l"), ",s,ment"),
)
_OTHERS = {
    "aging": "ageing",
    "airplane": "aeroplane",
    "aluminum": "aluminium",
    "cozy": "cosy",
    "gray": "grey",
    "jewelry": "jewellery",
    "judgment": "judgement",
    "math": "maths",
    "maneuver": "manoeuvre",
    "mold": "mould",
    "mom": "mum",
    "plow": "plough",
    "skeptic": "sceptic",
    "skeptical": "sceptical",
    "skepticism": "scepticism",
    "skillful": "skilful",
    "practiced": "practised",
    "practicing": "practising",
}
BRITISH = _OTHERS | {
    stem + american + ending: stem + british + ending
    for stems, (american, british), endings in _RULES
    for stem in stems.split()
    for ending in endings.split(",")
}
