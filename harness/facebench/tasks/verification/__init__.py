"""Verification: is this probe the person that it is claimed to be?"""
