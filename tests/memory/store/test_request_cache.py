from memory.store.access import role_in
from memory.store.compiled import compiled_once
from memory.store.models import Member
from memory.store.projects import set_role
from memory.store.request_cache import request_cache


def test_a_lookup_is_shared_within_a_request_and_by_nobody_else(
    owner, reviewer, project, django_assert_num_queries
):
    with request_cache(), django_assert_num_queries(2):
        roles = [role_in(user, project) for user in (owner, reviewer, owner, reviewer)]
    assert roles == ["owner", "reviewer"] * 2
    set_role(project, reviewer, "viewer")
    assert role_in(reviewer, project) == "viewer"
    with request_cache():
        assert role_in(reviewer, project) == "viewer"


def test_a_query_that_is_compiled_once_reads_each_ids_rows_of_the_moment(owner, reviewer, project):
    roles = compiled_once(
        lambda project, user: Member.objects.filter(user=user, project=project).values_list("role")
    )
    assert [roles(project.pk, user.pk) for user in (owner, reviewer)] == [
        [("owner",)],
        [("reviewer",)],
    ]
    Member.objects.filter(user=reviewer).delete()
    assert roles(project.pk, reviewer.pk) == []
