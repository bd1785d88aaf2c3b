"""What a request names, and who may ask for it."""

from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from typing import Any

import msgspec
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from trigpoint.core.problems import quoted, suggest
from trigpoint.server.config.boot import current_site
from trigpoint.server.config.challenges import Challenge, Phase
from trigpoint.server.models import User
from trigpoint.server.refusals import Refused
from trigpoint.server.schemas import ChallengeFacts, MetricFacts, PhaseFacts, RuleFacts

Page = Callable[..., HttpResponseBase]


def for_members(page: Page) -> Page:
    """The page gets the user as its second argument."""

    @wraps(page)
    def guarded(request: HttpRequest, **route: Any) -> HttpResponseBase:
        if not isinstance(request.user, User):
            return redirect_to_login(request.get_full_path())
        return page(request, request.user, **route)

    return guarded


def for_organisers(page: Page) -> Page:
    @wraps(page)
    def guarded(request: HttpRequest, user: User, **route: Any) -> HttpResponseBase:
        if not user.is_organiser:
            raise Refused(403, "forbidden", "this page is for organisers")
        return page(request, user, **route)

    return for_members(guarded)


def posted(request: HttpRequest) -> Any:
    """A form's data: None unless one was sent."""
    return request.POST if request.method == "POST" else None


def came_from(request: HttpRequest) -> str:
    """Return the page of this site that `?next=` names, if it names one."""
    route = request.GET.get("next", "")
    return route if route.startswith("/") and url_has_allowed_host_and_scheme(route, None) else ""


def find_challenge(name: str) -> Challenge:
    challenges = current_site().challenges
    if name not in challenges:
        raise Refused(404, "not-found", f"there is no challenge {quoted(name)}", suggest(name, list(challenges)))
    return challenges[name]


def find_phase(challenge: Challenge, name: str | None) -> Phase:
    if not name:
        return challenge.latest_phase(timezone.now())
    if name not in challenge.phases:
        raise Refused(404, "not-found", f"there is no phase {quoted(name)}", suggest(name, list(challenge.phases)))
    return challenge.phases[name]


def phase_for_upload(challenge: Challenge, name: str | None) -> Phase:
    """A wrong guess would cost a try, so none is made."""
    open_now = [phase.name for phase in challenge.phases.values() if phase.status(timezone.now()) == "open"]
    if not name and len(open_now) > 1:
        raise Refused(400, "no-phase", "several phases are open", f"Name the phase: {' or '.join(open_now)}.")
    return find_phase(challenge, name or next(iter(open_now), None))


def phase_facts(phase: Phase) -> PhaseFacts:
    return PhaseFacts(
        **{name: getattr(phase, name) for name in ("name", "title", "opens", "closes", "validation", "hidden")},
        status=phase.status(timezone.now()),
        options=phase.public_options,
        rules=RuleFacts(**msgspec.structs.asdict(phase.rules)),
        upload_limit=phase.caps.upload,
    )


def challenge_facts(challenge: Challenge) -> ChallengeFacts:
    return ChallengeFacts(
        name=challenge.name,
        title=challenge.title,
        description=challenge.description,
        benchmark=challenge.benchmark.name,
        metrics=[MetricFacts(**asdict(metric)) for metric in challenge.benchmark.metrics],
        phases=[phase_facts(phase) for phase in challenge.phases.values()],
    )
