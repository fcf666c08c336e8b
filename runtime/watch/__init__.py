"""Cameras that are watched for alarms."""
