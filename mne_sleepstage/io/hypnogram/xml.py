"""NSRR, Compumedics Profusion and Philips Alice XML."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from ...core.stages import EPOCH_SECONDS
from ...core.vocabulary import HYPOPNEA, SCHEMES
from .entries import Entry, Scoring


def _fields(element: Element) -> dict[str, str]:
    return {
        child.tag.rpartition("}")[2]: (child.text or "").strip() for child in element
    } | element.attrib


def _entry(element: Element, place: str, *, is_stage: bool = False) -> Entry:
    fields = _fields(element)
    label = fields.get("EventConcept") or fields.get("Name") or fields.get("Type", "")
    is_stage = is_stage or fields.get("EventType", "").lower().startswith("stage")
    try:
        return Entry(
            float(fields["Start"]), float(fields.get("Duration") or 0), label, place, is_stage
        )
    except (KeyError, ValueError):
        raise ValueError(
            f"{place} ({label!r}) has Start={fields.get('Start')!r} and "
            f"Duration={fields.get('Duration')!r}. Both must be seconds: correct or remove it."
        ) from None


def read_xml(path: Path) -> Scoring:
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except DefusedXmlException as error:
        raise ValueError(
            "it declares XML entities, which are not expanded. Export the scoring again without them."
        ) from error
    except ParseError as error:
        raise ValueError(
            f"it is not well-formed XML ({error}). Export the scoring again."
        ) from error

    def numbered(path: str) -> enumerate[Element]:
        return enumerate(root.iterfind(path), 1)

    epoch = float(root.findtext(".//{*}EpochLength") or EPOCH_SECONDS)
    entries = [
        Entry((count - 1) * epoch, epoch, (stage.text or "").strip(), f"SleepStage {count}", True)
        for count, stage in numbered(".//{*}SleepStage")
    ]
    entries += [
        _entry(event, f"ScoredEvent {count}") for count, event in numbered(".//{*}ScoredEvent")
    ]
    entries += [
        _entry(event, f"Event {count}") for count, event in numbered(".//{*}Events/{*}Event")
    ]
    # Alice lists changes of stage only, so the last one lasts until the study ends.
    changes = [
        _entry(stage, f"Stage {count}", is_stage=True)
        for count, stage in numbered(".//{*}UserStaging//{*}Stage")
    ]
    end = sum(float(part.text or 0) for part in root.iterfind(".//{*}Session/{*}Duration"))
    if changes and end > changes[-1].onset:
        changes[-1] = changes[-1]._replace(duration=end - changes[-1].onset)
    # In NSRR's cohorts, "Unsure" is a hypopnea whose flow falls by more than half.
    entries = [e._replace(label=HYPOPNEA) if e.label.startswith("Unsure") else e for e in entries]
    return Scoring(entries + changes, {str(code): stage for code, stage in SCHEMES["nsrr"].items()})
