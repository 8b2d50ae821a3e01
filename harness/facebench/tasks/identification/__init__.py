"""Identification: who, of the people enrolled, is this probe?"""
