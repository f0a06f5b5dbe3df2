"""What the demo's invented journals write about. Each phrase stands for a real MeSH heading."""

from typing import NamedTuple

Phrases = dict[str, str]  # maps a phrase in the text to the heading that it is indexed under


class Topic(NamedTuple):
    journal: str
    conditions: Phrases
    treatments: Phrases
    outcomes: Phrases
    genes: Phrases


TOPICS = [
    Topic(
        "Invented Heart J",
        {
            "heart failure": "Heart Failure",
            "atrial fibrillation": "Atrial Fibrillation",
            "a recent heart attack": "Myocardial Infarction",
            "high blood pressure": "Hypertension",
            "stable angina": "Angina, Stable",
            "dilated cardiomyopathy": "Cardiomyopathy, Dilated",
        },
        {
            "aspirin": "Aspirin",
            "metoprolol": "Metoprolol",
            "atorvastatin": "Atorvastatin",
            "losartan": "Losartan",
            "spironolactone": "Spironolactone",
            "warfarin": "Warfarin",
        },
        {
            "resting heart rate": "Heart Rate",
            "ejection fraction": "Stroke Volume",
            "walking capacity": "Exercise Tolerance",
            "readmission": "Patient Readmission",
            "arterial stiffness": "Vascular Stiffness",
        },
        {"APOE": "Apolipoproteins E", "CYP2D6": "Cytochrome P-450 CYP2D6"},
    ),
    Topic(
        "Invented Lung Res",
        {
            "asthma": "Asthma",
            "COPD": "Pulmonary Disease, Chronic Obstructive",
            "cystic fibrosis": "Cystic Fibrosis",
            "bronchiectasis": "Bronchiectasis",
            "lung fibrosis": "Pulmonary Fibrosis",
            "chronic bronchitis": "Bronchitis, Chronic",
        },
        {
            "budesonide": "Budesonide",
            "salbutamol": "Albuterol",
            "tiotropium": "Tiotropium Bromide",
            "azithromycin": "Azithromycin",
            "prednisolone": "Prednisolone",
            "theophylline": "Theophylline",
        },
        {
            "FEV1": "Forced Expiratory Volume",
            "vital capacity": "Vital Capacity",
            "airway resistance": "Airway Resistance",
            "quality of life": "Quality of Life",
            "mucus clearance": "Mucociliary Clearance",
        },
        {"IL13": "Interleukin-13", "TGFB1": "Transforming Growth Factor beta1"},
    ),
    Topic(
        "Invented Infect Dis",
        {
            "pulmonary tuberculosis": "Tuberculosis, Pulmonary",
            "urinary tract infection": "Urinary Tract Infections",
            "bacteraemia": "Bacteremia",
            "osteomyelitis": "Osteomyelitis",
            "bacterial pneumonia": "Pneumonia, Bacterial",
            "cellulitis": "Cellulitis",
        },
        {
            "rifampicin": "Rifampin",
            "vancomycin": "Vancomycin",
            "ciprofloxacin": "Ciprofloxacin",
            "linezolid": "Linezolid",
            "amoxicillin": "Amoxicillin",
            "doxycycline": "Doxycycline",
        },
        {
            "antibiotic resistance": "Drug Resistance, Bacterial",
            "the gut microbiome": "Gastrointestinal Microbiome",
            "length of stay": "Length of Stay",
            "bacterial load": "Bacterial Load",
            "white cell count": "Leukocyte Count",
        },
        {"TLR4": "Toll-Like Receptor 4", "IL6": "Interleukin-6"},
    ),
    Topic(
        "Invented Metab Clin",
        {
            "type 2 diabetes": "Diabetes Mellitus, Type 2",
            "obesity": "Obesity",
            "prediabetes": "Prediabetic State",
            "metabolic syndrome": "Metabolic Syndrome",
            "fatty liver": "Non-alcoholic Fatty Liver Disease",
            "diabetic kidney disease": "Diabetic Nephropathies",
        },
        {
            "metformin": "Metformin",
            "liraglutide": "Liraglutide",
            "pioglitazone": "Pioglitazone",
            "acarbose": "Acarbose",
            "canagliflozin": "Canagliflozin",
            "fenofibrate": "Fenofibrate",
        },
        {
            "insulin resistance": "Insulin Resistance",
            "weight loss": "Weight Loss",
            "waist circumference": "Waist Circumference",
            "kidney filtration": "Glomerular Filtration Rate",
            "energy expenditure": "Energy Metabolism",
        },
        {"PPARG": "PPAR gamma", "ADIPOQ": "Adiponectin"},
    ),
    Topic(
        "Invented Neurol Rep",
        {
            "epilepsy": "Epilepsy",
            "migraine": "Migraine Disorders",
            "Parkinson's disease": "Parkinson Disease",
            "Alzheimer's disease": "Alzheimer Disease",
            "multiple sclerosis": "Multiple Sclerosis",
            "essential tremor": "Essential Tremor",
        },
        {
            "topiramate": "Topiramate",
            "levetiracetam": "Levetiracetam",
            "gabapentin": "Gabapentin",
            "memantine": "Memantine",
            "melatonin": "Melatonin",
            "amantadine": "Amantadine",
        },
        {
            "working memory": "Memory, Short-Term",
            "sleep": "Sleep",
            "gait": "Gait",
            "balance": "Postural Balance",
            "reaction time": "Reaction Time",
        },
        {"BDNF": "Brain-Derived Neurotrophic Factor", "COMT": "Catechol O-Methyltransferase"},
    ),
    Topic(
        "Invented Cancer Lett",
        {
            "lung cancer": "Lung Neoplasms",
            "colorectal cancer": "Colorectal Neoplasms",
            "melanoma": "Melanoma",
            "pancreatic cancer": "Pancreatic Neoplasms",
            "stomach cancer": "Stomach Neoplasms",
            "glioblastoma": "Glioblastoma",
        },
        {
            "cisplatin": "Cisplatin",
            "paclitaxel": "Paclitaxel",
            "fluorouracil": "Fluorouracil",
            "nivolumab": "Nivolumab",
            "bevacizumab": "Bevacizumab",
            "irinotecan": "Irinotecan",
        },
        {
            "progression-free survival": "Progression-Free Survival",
            "tumour burden": "Tumor Burden",
            "nutritional status": "Nutritional Status",
            "drug resistance": "Drug Resistance, Neoplasm",
            "platelet count": "Platelet Count",
        },
        {"TP53": "Tumor Suppressor Protein p53", "EGFR": "ErbB Receptors"},
    ),
]

DESIGNS = {
    "a randomized double-blind trial": "Double-Blind Method",
    "a prospective cohort": "Prospective Studies",
    "a retrospective study": "Retrospective Studies",
    "a randomized crossover trial": "Cross-Over Studies",
    "a pilot study": "Pilot Projects",
}
ANIMAL_DESIGN = "a placebo-controlled experiment"
AGES = {
    "young adults": ("Young Adult", "Adult"),
    "adults": ("Adult", "Middle Aged"),
    "middle-aged patients": ("Middle Aged",),
    "older adults": ("Aged", "Aged, 80 and over"),
}
# Headings that an indexer finds only in the full text.
FULL_TEXT = ["Treatment Outcome", "Follow-Up Studies", "Risk Factors", "Time Factors"]
# Headings that a machine takes from a figure of speech in the abstract.
FIGURES_OF_SPEECH = {
    "These findings shed light on a common problem.": "Light",
    "The results open a window on long-term care.": "Long-Term Care",
    "This work is a first step, and more trials are needed.": "Walking",
    "Doctors face a hard choice between such drugs.": "Face",
}
