"""Audit any classifier's predictions. Nothing here imports torch."""

from fairweigh.auditing.auditor import Auditor, audit
from fairweigh.auditing.result import AuditResult, Check
from fairweigh.auditing.surveys import plan_survey

__all__ = ["AuditResult", "Auditor", "Check", "audit", "plan_survey"]
