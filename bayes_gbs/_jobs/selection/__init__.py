"""Choosing the best of many trained models with few labels."""
