"""Whether a flat record failed, and why. Each author has a field of their own for it."""

import re
from typing import Any

from midfold.files.problems import Record
from midfold.traces.readers.build import is_error_code
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.literals import structured
from midfold.traces.readers.values import flattened

_CODE = re.compile(r"(?i)[012]|(?:status_?code[._]?)?(?:ok|unset|error)")
_FAILED = re.compile(r"(?i)err(?:ored)?|exception|fault|fatal|critical|crashed|timed?[ _-]?out")
_SUCCEEDED = re.compile(r"(?i)(?:status_?code[._]?)?ok|success|succeeded")
_YES = ("true", "t", "yes", "y", "1", "1.0")
_NO = ("false", "f", "no", "n", "0", "0.0", "none", "null", "[]", "{}", "-", "n/a", "ok")
_VERDICTS = ("outcome", "state", "level", "severity", "otelstatuscode", "eventoutcome")
_SUCCESSES = ("success", "succeeded", "ok", "issuccess")
_ERRORS = (
    *("errormessage", "errormsg", "exceptionmessage", "errorinfo", "errorinfomessage"),
    *("exception", "errors", "exceptions", "err", "failure", "failurereason"),
    *("errortype", "exceptiontype", "haserror", "failed", "fault"),
)
_OTHER_NAMES = (*_VERDICTS, *_SUCCESSES, *_ERRORS)


def failure_in(fields: Fields) -> tuple[bool, Any]:
    """A status that is not OpenTelemetry's, such as HTTP's, is left to be an attribute."""
    codes = [
        fields.take(name) if _CODE.fullmatch(str(fields.get(name))) else fields.get(name)
        for name in ("status", "statuscode")
    ]
    message = fields.take("statusmessage", "statusdescription")
    if isinstance(status := structured(fields.get("status")), dict):
        fields.take("status")
        codes.append(Fields(status).get("code", "statuscode"))
        message = Fields(status).get("message", "description") or message
    errors = [fields.take("iserror"), fields.get("error")]
    is_failed = any(map(_is_failure, codes)) or _is_tagged(fields.get("attributes", "tags"))
    # A span that says that it succeeded may still note an exception that it handled.
    if fields.has(*_OTHER_NAMES) and not any(_SUCCEEDED.fullmatch(str(code)) for code in codes):
        errors += map(fields.get, _ERRORS)
        verdicts = (each for each in map(fields.get, _VERDICTS) if not str(each).isdecimal())
        is_failed |= any(map(_is_failure, verdicts))
        is_failed |= str(fields.get(*_SUCCESSES)).lower() in ("false", "f", "no", "0")
    errors = [error for error in map(structured, errors) if _is_raised(error)]
    reasons = (_reason(error) for error in errors if str(error).lower() not in _YES)
    return is_failed or bool(errors), message or next(reasons, None)


def _is_failure(word: Any) -> bool:
    return is_error_code(word) or (isinstance(word, str) and bool(_FAILED.fullmatch(word)))


def _is_tagged(attributes: Any) -> bool:
    """OpenTracing marks a failure with a tag, and so do exporters to formats with no status."""
    return isinstance(attributes, dict) and (
        str(attributes.get("error")).lower() in _YES
        or is_error_code(attributes.get("otel.status_code"))
    )


def _is_raised(error: Any) -> bool:
    """Parquet gives a missing object as one whose fields are null."""
    error = flattened(error) if isinstance(error, dict) else error
    return bool(error) and str(error).lower() not in _NO


def _reason(error: Any) -> Any:
    error = error[0] if isinstance(error, list) else error
    return _worded(error) if isinstance(error, dict) else error


def _worded(error: Record) -> Any:
    fields = Fields(error)
    kind, message = fields.get("type", "exceptiontype", "name"), fields.get("message", "msg")
    if kind and message and str(kind) not in str(message):
        return f"{kind}: {message}"
    return message or kind or error
