"""Whole-word GMM-HMM trainers: EM, simulated annealing and discriminative refinement."""
