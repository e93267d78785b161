"""Viterbi search. It sees only a matrix of scores and a network of arrays."""
