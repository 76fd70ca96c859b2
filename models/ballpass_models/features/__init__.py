"""From samples to the features that the classifiers read.

`spectra` comes first, and knows no bearing. `evidence` reads those spectra against a shaft speed
and a bearing's fault frequencies. `sets` names the vectors that a model can draw on.

A number marked "derived" follows from the reasoning beside it. Every other was chosen by trial, on
the simulator and with the manual's real rigs as a guide: its comment says what it is for, and no
theory fixes its value. Stored models learnt the features that these numbers give, so a rule with
another number makes a feature with another name.
"""
