"""Fitting, predicting and batch runs. Every shell goes through here."""
