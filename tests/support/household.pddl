; MFE-ETP's Table 5 as a PDDL domain, with the decisions listed in docs/household.md.
; It is written apart from the checker and keeps other books: where the checker walks up a chain
; of holders, this stores the chain's closure (above, within) and every object's place (at).
(define (domain household)
  (:requirements :adl)
  (:types thing - object spot item - thing)
  (:predicates
    (grabbable ?x - thing) (openable ?x - thing) (sliceable ?x - thing) (toggleable ?x - thing)
    (cookable ?x - thing) (cleaningtool ?x - thing) (watersource ?x - thing) (container ?x - thing)
    (heatsource ?x - thing) (coldsource ?x - thing) (washer ?x - thing) (ground ?x - thing)
    (robot ?p - spot) (at ?x - thing ?p - spot) (holding ?x - thing) (carried ?x - thing) (busy)
    (ontop ?x ?y - thing) (above ?x ?y - thing) (inside ?x ?y - thing)
    (under ?x ?y - thing) (onleft ?x ?y - thing)
    (is_open ?x - thing) (toggled_on ?x - thing) (sliced ?x - thing) (stained ?x - thing)
    (dusty ?x - thing) (soaked ?x - thing) (cooked ?x - thing) (frozen ?x - thing))

  (:action navigate_to :parameters (?x - thing)
    :precondition (not (exists (?p - spot) (and (robot ?p) (at ?x ?p))))
    :effect (and
      (forall (?p - spot) (and
        (when (at ?x ?p) (robot ?p))
        (when (not (at ?x ?p)) (not (robot ?p)))))
      (forall (?p - spot ?y - item) (and
        (when (and (carried ?y) (at ?x ?p)) (at ?y ?p))
        (when (and (carried ?y) (not (at ?x ?p))) (not (at ?y ?p)))))))

  (:action grasp :parameters (?x - thing)
    :precondition (and (grabbable ?x) (not (busy)) REACH(?x))
    :effect (and (busy) (holding ?x) (carried ?x)
      (forall (?y - item) (when (above ?y ?x) (carried ?y)))
      (forall (?z - thing) (and
        (not (ontop ?x ?z)) (not (under ?x ?z)) (not (under ?z ?x))
        (not (onleft ?x ?z)) (not (onleft ?z ?x))))
      (forall (?y - item ?z - thing) (when (and (above ?x ?z) (or (= ?y ?x) (above ?y ?x)))
        (and (not (above ?y ?z)) (not (inside ?y ?z)))))))

  (:action place_ontop :parameters (?x ?t - thing)
    :precondition (and PLACEABLE)
    :effect (and RELEASE (ontop ?x ?t) (forall (?y - item) (when (carried ?y) (above ?y ?t)))))

  (:action place_inside :parameters (?x ?t - thing)
    :precondition (and PLACEABLE (container ?t) (not (ground ?t))
      (or (not (openable ?t)) (is_open ?t)))
    :effect (and RELEASE (forall (?y - item) (and
      (when (carried ?y) (and (above ?y ?t) (inside ?y ?t)))
      (when (and (carried ?y) (watersource ?t) (toggled_on ?t)) (soaked ?y))))))

  (:action place_under :parameters (?x ?t - thing)
    :precondition (and PLACEABLE (not (ground ?t)))
    :effect (and RELEASE SHARE (under ?x ?t)))

  (:action place_onleft :parameters (?x ?t - thing)
    :precondition (and PLACEABLE (not (ground ?t)))
    :effect (and RELEASE SHARE (onleft ?x ?t)))

  (:action place_onright :parameters (?x ?t - thing)
    :precondition (and PLACEABLE (not (ground ?t)))
    :effect (and RELEASE SHARE (onleft ?t ?x)))

  (:action open :parameters (?x - thing)
    :precondition (and (openable ?x) (not (is_open ?x)) REACH(?x))
    :effect (is_open ?x))

  (:action close :parameters (?x - thing)
    :precondition (and (openable ?x) (is_open ?x) REACH(?x))
    :effect (not (is_open ?x)))

  (:action slice :parameters (?x - thing)
    :precondition (and (sliceable ?x) (not (sliced ?x)) REACH(?x))
    :effect (sliced ?x))

  (:action wipe :parameters (?x ?t - thing)
    :precondition (and (holding ?x) (cleaningtool ?x) (not (= ?x ?t)) REACH(?t))
    :effect (and (not (stained ?t)) (not (dusty ?t))))

  (:action water :parameters (?x ?t - thing)
    :precondition (and (holding ?x) (or (watersource ?x) (soaked ?x)) (not (= ?x ?t)) REACH(?t))
    :effect (soaked ?t))

  (:action toggle :parameters (?x - thing)
    :precondition (and (toggleable ?x) REACH(?x))
    :effect (and
      (when (toggled_on ?x) (not (toggled_on ?x)))
      (when (not (toggled_on ?x)) (toggled_on ?x))
      (forall (?y - item)
        (when (and (not (toggled_on ?x)) (watersource ?x) (inside ?y ?x)) (soaked ?y)))))

  (:action wait :parameters ()
    :precondition (and)
    :effect (forall (?y - item) (and
      (when (and (cookable ?y) (exists (?z - thing) (and (heatsource ?z) WORKING))) (cooked ?y))
      (when (exists (?z - thing) (and (coldsource ?z) WORKING)) (frozen ?y))
      (when (exists (?z - thing) (and (washer ?z) WORKING))
        (and (not (stained ?y)) (not (dusty ?y))))))))

; PDDL has no macros, so pddl_oracle.py pastes in these, from the top down.
; PLACEABLE = (holding ?x) (not (carried ?t)) REACH(?t)
; REACH(?) = (exists (?p - spot) (and (robot ?p) (at ? ?p))) (not (exists (?c - thing) (and (inside ? ?c) (openable ?c) (not (is_open ?c)))))
; RELEASE = (not (busy)) (not (holding ?x)) (forall (?y - item) (and (not (carried ?y)) (when (and (carried ?y) (exists (?s - thing) (and (inside ?t ?s) (watersource ?s) (toggled_on ?s)))) (soaked ?y)))) INHERIT
; INHERIT = (forall (?y - item ?z - thing) (and (when (and (carried ?y) (above ?t ?z)) (above ?y ?z)) (when (and (carried ?y) (inside ?t ?z)) (inside ?y ?z))))
; SHARE = (forall (?z - thing) (when (ontop ?t ?z) (ontop ?x ?z)))
; WORKING = (above ?y ?z) (or (not (toggleable ?z)) (toggled_on ?z)) (or (not (openable ?z)) (and (inside ?y ?z) (not (is_open ?z))))
