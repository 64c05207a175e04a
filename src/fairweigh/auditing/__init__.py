"""Audit any classifier's predictions. Nothing here imports torch."""

from fairweigh.auditing.auditor import Auditor
from fairweigh.auditing.gate import Check
from fairweigh.auditing.result import AuditResult
from fairweigh.auditing.run import audit
from fairweigh.auditing.surveys import plan_survey

__all__ = ["AuditResult", "Auditor", "Check", "audit", "plan_survey"]
