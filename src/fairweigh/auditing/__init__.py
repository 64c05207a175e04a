"""Audit any classifier's predictions. Nothing here imports torch."""

from fairweigh.auditing.result import AuditResult, Check
from fairweigh.auditing.run import audit

__all__ = ["AuditResult", "Check", "audit"]
