"""Scope notes for the demo's most frequent headings. They are our own wording, not NLM's."""

DISCLAIMER = "(Written for the demo. This is not NLM's scope note.)"
NOTES_BY_NAME = {
    "Humans": "A check tag for work on people, or on cells and tissue taken from people.",
    "Animals": "A check tag for work on any animal other than people. The species is added too.",
    "Mice": "A check tag for work done in mice, not for a mention of earlier work in mice.",
    "Rats": "A check tag for work done in rats.",
    "Double-Blind Method": "Neither participants nor investigators know who gets which treatment.",
    "Cross-Over Studies": "Each participant receives the compared treatments one after another.",
    "Prospective Studies": "Participants are enrolled first, and their outcomes observed later.",
    "Retrospective Studies": "The outcomes had already occurred, and are taken from records.",
    "Pilot Projects": "A small study that tests whether a larger one is feasible.",
    "Follow-Up Studies": "Participants are examined again some time after a treatment or event.",
    "Treatment Outcome": "How well a treatment worked, when the study sets out to assess that.",
    "Risk Factors": "Traits or exposures that make a disease more likely.",
    "Time Factors": "Timing or duration, when it affects the result.",
    "Nausea": "The feeling of being about to vomit, including as an effect of a drug.",
    "Light": "Radiation that the eye can see. Not for “shed light on”.",
    "Face": "The front of the head. Not for the verb “to face”.",
    "Walking": "Moving on foot. Not for “a first step”.",
    "Long-Term Care": "Nursing and support for people who need it for months or years.",
}
