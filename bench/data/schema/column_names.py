"""Heuristics that infer the meaning of a column from its name."""

import re

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z](Id|ID)$")
_INDEX = re.compile(r"(?i)(row[\W_]?)?(index|idx|no\.?|nr\.?|number|#)|row|unnamed: \d+|column 1")
_NUMBER_SUFFIX = r" ?(number|num|no|nr|key|ref|id)?"
_PERSON = re.compile(rf"\b(patient|speaker|participant|user|customer|client){_NUMBER_SUFFIX}$")
_EVENT = re.compile(
    r"\b(order|invoice|receipt|transaction|booking|ticket|claim|case|visit|encounter|session"
    rf"|subject|account|batch|basket){_NUMBER_SUFFIX}$"
)
_DOCUMENT = re.compile(
    r"\b(po|purchase|quote|shipment|delivery|parcel|trip|contract|policy|loan|voucher|document"
    rf"|application|request|incident|household){_NUMBER_SUFFIX}$"
)
_CODE = re.compile(r"(\b(zip ?\d?|postal|plz|fips|version|(tele)?phone|fax)|code)( ?(number|no))?$")
_CATEGORY = re.compile(
    r"(category|type|kind|product|item|sku|model|brand|city|town|region|country|state|zip|code)"
    rf"{_NUMBER_SUFFIX}$"
)
_DATE = re.compile(r"\b(date|datetime|timestamp|dob|created|updated)\b|(?<!candi)date$| (at|on)$")
_BIRTH = re.compile(r"birth|\bborn\b|\bdob\b|bday|geburt|naiss|nacim|nasc")


def is_id(name: str) -> bool:
    """Whether `name` is that of an identifier, such as customer_id or orderId."""
    return bool(_ID.search(name))


def is_index(name: str) -> bool:
    """Whether `name` is that of a row index, such as "No." or "Unnamed: 0"."""
    return bool(_INDEX.fullmatch(name))


def is_person(name: str) -> bool:
    """Whether `name` refers to a person who may have several rows, such as a patient."""
    return bool(_PERSON.search(_split_words(name)))


def is_event(name: str) -> bool:
    """Whether `name` refers to an event or account with several rows, such as an order."""
    return bool(_EVENT.search(_split_words(name)))


def may_be_document(name: str) -> bool:
    """Whether `name` may refer to a document, such as a loan. It may also be a type or amount."""
    return bool(_DOCUMENT.search(_split_words(name)))


def is_code(name: str) -> bool:
    """Whether `name` is that of a code whose digits are no quantity, such as a ZIP code."""
    return bool(_CODE.search(_split_words(name)))


def is_category(name: str) -> bool:
    """Whether `name` is that of a category whose values recur in new rows, such as a city."""
    return bool(_CATEGORY.search(_split_words(name)))


def is_date(name: str) -> bool:
    """Whether `name` is that of a date, such as created_at."""
    return bool(_DATE.search(_split_words(name)))


def is_birth(name: str) -> bool:
    """Whether `name` is that of a date of birth, in one of several languages."""
    return bool(_BIRTH.search(_split_words(name)))


def _split_words(name: str) -> str:
    """Convert both OrderNumber and order_number to "order number"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
