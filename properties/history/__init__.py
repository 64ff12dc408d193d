"""Histories and their failures as data: in JSON, as text for people, and in seed files."""
