"""Published results beside ours. Each module has `reproduce(seed=0, **options) -> Page`."""

#: Each module's name, and what it reproduces.
REPRODUCTIONS = {
    "sandh": "Sandh's thesis on the capacity of a sparse BCPNN.",
    "avedyan": "Aved'yan's CMAC experiments.",
    "associator": "The linear associator's Hamming-distance table.",
    "hopfield": "Hopfield capacity, plain and clipped.",
    "newrb": "The printed run of MATLAB's newrb.",
    "newhop": "The weights and trajectories of MATLAB's newhop.",
    "plasticity": "The Hadamard experiment on modular networks.",
    "compare": "Recall against RAM for BCPNN, Hopfield and the associator.",
}
