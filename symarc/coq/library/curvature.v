(* With k = 1, the value m at the fraction s of a segment is below the chord from a to b.
   With k = -1 it is above. *)
Definition chord (k s a b m : R) := 0 <= k * ((1 - s) * a + s * b - m).

Lemma chord_equal {k s a b m a' b' m'} :
  a = a' -> b = b' -> m = m' -> chord k s a' b' m' -> chord k s a b m.
Proof. now intros -> -> ->. Qed.

Lemma chord_exact k {s a b m} : m = (1 - s) * a + s * b -> chord k s a b m.
Proof. intros ->. unfold chord. lra. Qed.

Lemma chord_affine {s a b m} : chord 1 s a b m -> chord (-1) s a b m -> m = (1 - s) * a + s * b.
Proof. unfold chord. lra. Qed.

Lemma chord_Rplus {k s a b m a' b' m'} :
  chord k s a b m -> chord k s a' b' m' -> chord k s (a + a') (b + b') (m + m').
Proof. unfold chord. lra. Qed.

Lemma chord_scale k c {l s a b m} :
  0 <= k * l * c -> l * l = 1 -> chord l s a b m -> chord k s (c * a) (c * b) (c * m).
Proof.
  unfold chord. intros C L H. rewrite <- (Rmult_1_l (k * _)), <- L at 1.
  generalize (Rmult_le_pos _ _ C H). lra.
Qed.

Lemma chord_scale_affine k c {s a b m} :
  m = (1 - s) * a + s * b -> chord k s (c * a) (c * b) (c * m).
Proof. intros ->. apply chord_exact. ring. Qed.

Lemma chord_Total {n k s a b m} :
  (forall i, (i < n)%nat -> chord k s (a i) (b i) (m i)) ->
  chord k s (Total n a) (Total n b) (Total n m).
Proof. induction n; intros H; simpl; [apply chord_exact; ring | apply chord_Rplus; auto]. Qed.

Lemma chord_Apply k {n K i l s a b m} :
  (i < n)%nat -> entries n K (fun c => 0 <= k * l * c) -> l * l = 1 ->
  (forall j, (j < n)%nat -> chord l s (a j) (b j) (m j)) ->
  chord k s (Apply n K a i) (Apply n K b i) (Apply n K m i).
Proof. intros Hi E L H. apply chord_Total. intros j Hj.
  now apply (chord_scale k _ (E i j Hi Hj) L), H. Qed.

Lemma chord_Apply_affine k K i {n s a b m} :
  (forall j, (j < n)%nat -> m j = (1 - s) * a j + s * b j) ->
  chord k s (Apply n K a i) (Apply n K b i) (Apply n K m i).
Proof. intros H. apply chord_Total. intros j Hj. now apply chord_scale_affine, H. Qed.

Lemma chord_Abs {s a b m} :
  0 <= s -> 0 <= 1 - s -> m = (1 - s) * a + s * b -> chord 1 s (Rabs a) (Rabs b) (Rabs m).
Proof. intros A B ->. unfold chord, Rabs. repeat destruct Rcase_abs; nra. Qed.

Lemma chord_Max {s a b m a' b' m'} :
  0 <= s -> 0 <= 1 - s -> chord 1 s a b m -> chord 1 s a' b' m' ->
  chord 1 s (Max a a') (Max b b') (Max m m').
Proof. unfold chord, Max, Rabs. repeat destruct Rcase_abs; nra. Qed.

Lemma chord_Min {s a b m a' b' m'} :
  0 <= s -> 0 <= 1 - s -> chord (-1) s a b m -> chord (-1) s a' b' m' ->
  chord (-1) s (Min a a') (Min b b') (Min m m').
Proof. unfold chord, Min, Rabs. repeat destruct Rcase_abs; nra. Qed.

Lemma chord_nonnegative {s a b m} :
  0 <= s -> 0 <= 1 - s -> chord (-1) s a b m -> 0 <= a -> 0 <= b -> 0 <= m.
Proof. unfold chord. nra. Qed.

Lemma chord_positive {s a b m} :
  0 <= s -> 0 <= 1 - s -> chord (-1) s a b m -> 0 < a -> 0 < b -> 0 < m.
Proof. unfold chord. intros [S| <-]; nra. Qed.

Lemma chord_zero {s a b m} : m = (1 - s) * a + s * b -> a = 0 -> b = 0 -> m = 0.
Proof. intros -> -> ->. ring. Qed.

Definition unit_interval (u : R) := 0 <= u /\ 0 <= 1 - u.

Lemma unit_is_interval : is_interval unit_interval.
Proof. unfold is_interval, unit_interval. intros. lra. Qed.

Lemma rule_derivative_convex g g' g'' s :
  (forall u, unit_interval u -> derivable_pt_lim g u (g' u)) ->
  (forall u, unit_interval u -> derivable_pt_lim g' u (g'' u)) ->
  (forall u, unit_interval u -> 0 <= g'' u) -> 0 <= s -> 0 <= 1 - s ->
  chord 1 s (g 0) (g 1) (g s).
Proof.
  intros G K P A B.
  assert (T : forall b, unit_interval b -> 0 <= g b - g s - g' s * (b - s))
    by (intros; now apply (taylor_2_sign unit_interval g g' g'' s b unit_is_interval)).
  assert (T0 := T 0 ltac:(split; lra)). assert (T1 := T 1 ltac:(split; lra)).
  generalize (Rmult_le_pos _ _ B T0) (Rmult_le_pos _ _ A T1). unfold chord. lra.
Qed.

Lemma rule_derivative_increasing g g' :
  (forall u, unit_interval u -> derivable_pt_lim g u (g' u)) ->
  (forall u, unit_interval u -> 0 <= g' u) -> 0 <= g 1 - g 0.
Proof.
  intros G P. apply (taylor_1_sign unit_interval g g' 0 1 unit_is_interval); try split; auto; lra.
Qed.

Lemma rule_composition {s a b m value} : chord 1 s a b m -> value <= m -> chord 1 s a b value.
Proof. unfold chord. lra. Qed.

Lemma rule_interior_convex {s a b m a0 b0 m0} :
  tends a a0 -> tends b b0 -> tends m m0 ->
  eventually (fun t => chord 1 s (a t) (b t) (m t)) -> chord 1 s a0 b0 m0.
Proof.
  intros A B M. apply rule_interior, tends_Rmult; [apply tends_constant|].
  apply tends_Rplus; [|exact (tends_chain (derivative_Ropp _) M)].
  apply tends_Rplus; apply tends_Rmult; auto using tends_constant.
Qed.

Lemma rule_interior_increasing {a b a0 b0} :
  tends a a0 -> tends b b0 -> eventually (fun t => 0 <= b t - a t) -> 0 <= b0 - a0.
Proof. intros A B. exact (rule_interior (tends_Rplus B (tends_chain (derivative_Ropp _) A))). Qed.

Lemma continuous_power {x e} : 0 <= x -> 0 < e -> continuity_pt (fun y => power y e) x.
Proof.
  intros [X| <-] E; [apply derivable_continuous_pt; eexists; apply derivative_power; now left|].
  intros bound B. exists (Rpower bound (/ e)). split; [apply exp_pos|]. intros y [[_ N] H].
  simpl in *. unfold R_dist in *. rewrite power_of_zero, Rminus_0_r in * by lra.
  apply (Rle_lt_trans _ _ _ (power_magnitude y e ltac:(lra))), Rpower_small; auto.
  split; [apply Rabs_pos_lt; lra | easy].
Qed.

(* Above the chord, g less a small concave function would have a maximum where g is convex. *)
Lemma convex_where_positive g s :
  (forall u, 0 <= u <= 1 -> continuity_pt g u /\ 0 <= g u) ->
  (forall a b, 0 <= a -> a <= b -> b <= 1 -> (forall u, a <= u <= b -> 0 < g u) ->
    chord 1 (/ 2) (g a) (g b) (g ((1 - / 2) * a + / 2 * b))) ->
  0 <= s <= 1 -> chord 1 s (g 0) (g 1) (g s).
Proof.
  intros G H S. apply Rnot_lt_le. intros N. set (e := g s - ((1 - s) * g 0 + s * g 1)).
  assert (E : 0 < e) by (unfold e; lra).
  set (q := fun u => e * (u * u - u) - ((1 - u) * g 0 + u * g 1)).
  destruct (continuity_ab_maj (fun u => g u + q u) 0 1) as (c & M & C); [lra | |].
  { intros u U. apply (continuity_pt_plus g q); [now apply G | unfold q; reg]. }
  assert (P : 0 < g c + q c).
  { apply Rlt_le_trans with (2 := M s S). replace (g s + q s) with (e * (1 + s * s - s))
      by (unfold q, e; ring).
    apply Rmult_lt_0_compat; nra. }
  assert (I : 0 < c < 1) by (destruct C as [[| <-] [| ->]]; unfold q in P; lra).
  assert (Q : 0 < g c).
  { generalize (proj2 (G 0 ltac:(lra))) (proj2 (G 1 ltac:(lra))). unfold q in P. intros.
    assert (c * c - c <= 0) by nra. nra. }
  destruct (proj1 (G c C) _ Q) as (r & R & near). simpl in near. unfold R_dist in near.
  assert (exists d, 0 < d < r /\ d <= c /\ d <= 1 - c) as (d & D).
  { exists (Rmin (r / 2) (Rmin c (1 - c))). unfold Rmin. repeat destruct Rle_dec; lra. }
  assert (K : chord 1 (/ 2) (g (c - d)) (g (c + d)) (g ((1 - / 2) * (c - d) + / 2 * (c + d)))).
  { apply H; try lra. intros u U. destruct (Req_dec c u) as [<-|X]; [easy|].
    assert (B : Rabs (u - c) < r) by split_absolute.
    generalize (near u (conj (conj Logic.I X) B)). clear - Q. split_absolute. }
  replace (_ * (c - d) + _) with c in K by lra. assert (0 < e * (d * d))
    by (apply Rmult_lt_0_compat; nra).
  generalize (M (c - d) ltac:(lra)) (M (c + d) ltac:(lra)). unfold chord, q in *. lra.
Qed.

Lemma rule_zero_set B B' e s :
  0 < e -> (forall u, unit_interval u -> derivable_pt_lim B u (B' u)) ->
  (forall u, unit_interval u -> 0 <= B u) ->
  (forall a b u, 0 <= a /\ a <= b /\ b <= 1 /\ (forall z, a <= z <= b -> 0 < B z)
    /\ unit_interval u ->
    chord 1 u (power (B a) e) (power (B b) e) (power (B ((1 - u) * a + u * b)) e)) ->
  0 <= s -> 0 <= 1 - s -> chord 1 s (power (B 0) e) (power (B 1) e) (power (B s) e).
Proof.
  unfold unit_interval. intros E D P H ? ?. apply (convex_where_positive (fun u => power (B u) e));
    [| |lra].
  - intros u U. split; [|apply power_nonnegative, P; lra].
    apply (continuity_pt_comp B (fun y => power y e)); [|apply continuous_power; [apply P|]; lra].
    apply derivable_continuous_pt. exists (B' u). apply D. lra.
  - intros a b ? ? ? Q. apply H. repeat split; try lra. intros z Z. specialize (Q z Z).
    destruct (P z) as [|N]; [lra | easy |]. rewrite <- N, power_of_zero in Q; lra.
Qed.

Definition convex_on (D : R -> Prop) (g : R -> R) := forall a b s,
  D a -> D b -> unit_interval s -> chord 1 s (g a) (g b) (g ((1 - s) * a + s * b)).

Lemma convex_three_points {D g} a m b :
  convex_on D g -> D a -> D b -> a <= m <= b -> (b - a) * g m <= (b - m) * g a + (m - a) * g b.
Proof.
  intros H A B M. destruct (Req_dec a b) as [<-|N]; [nra|].
  assert (exists s, m = (1 - s) * a + s * b) as [s ->] by (exists ((m - a) / (b - a)); field; lra).
  generalize (Rmult_le_pos (b - a) _ ltac:(lra) (H a b s A B ltac:(split; nra))). lra.
Qed.

Lemma convex_above_tangent {D g p d} x :
  convex_on D g -> D p -> D x -> derivable_pt_lim g p d -> g p + d * (x - p) <= g x.
Proof.
  intros H P X G. destruct (Req_dec x p) as [->|N]; [lra|].
  assert (L : tends (fun t => (g (p + t * (x - p)) - g p) / (t * (x - p))) d).
  { intros e E. destruct (G e E) as [r B].
    apply (@eventually_weaken _ (fun t => Rabs ((g (p + t * (x - p)) - g p) / (t * (x - p)) - d)
      < e)
      (eventually_both eventually_range (eventually_close (tends_line 0 (x - p)) (cond_pos r)))).
    intros t [T C]. rewrite Rplus_0_l, Rminus_0_r in C. apply B; [nra | easy]. }
  cut (0 <= g x - g p + d * (p - x)); [lra|].
  apply (rule_interior (tends_Rplus (tends_constant _) (tends_Rmult L (tends_constant _)))).
  apply (eventually_weaken eventually_range). intros t T. apply (Rmult_le_reg_l t); [easy|].
  generalize (H p x t P X ltac:(split; lra)). unfold chord.
  replace ((1 - t) * p + t * x) with (p + t * (x - p)) by ring.
  replace (t * (_ + _ / _ * _)) with (t * (g x - g p) - (g (p + t * (x - p)) - g p)) by (field;
    lra).
  lra.
Qed.

Lemma rule_piecewise (D : R -> Prop) g l r p dl dr :
  is_interval D -> (forall x, D x -> x <= p -> g x = l x) -> (forall x, D x -> p <= x -> g x = r x)
    ->
  convex_on (fun x => D x /\ x <= p) l -> convex_on (fun x => D x /\ p <= x) r ->
  derivable_pt_lim l p dl -> derivable_pt_lim r p dr -> dl <= dr -> convex_on D g.
Proof.
  intros I L R CL CR DL DR J.
  assert (H : forall a m b, D a -> D b -> a <= m <= b -> (b - a) * g m <= (b - m) * g a + (m - a)
    * g b).
  { intros a m b A B M. pose proof (I a b m A B M) as Dm.
    destruct (Rle_dec b p); [rewrite !L by (easy || lra); apply (convex_three_points a m b CL);
      intuition lra|].
    destruct (Rle_dec p a); [rewrite !R by (easy || lra); apply (convex_three_points a m b CR);
      intuition lra|].
    assert (P : D p) by (apply (I a b); easy || lra).
    pose proof (convex_above_tangent a CL (conj P (Rle_refl p)) ltac:(intuition lra) DL) as TL.
    pose proof (convex_above_tangent b CR (conj P (Rle_refl p)) ltac:(intuition lra) DR) as TR.
    rewrite <- !L in TL by (easy || lra). rewrite <- !R in TR by (easy || lra).
    assert (K : (b - a) * g p <= (b - p) * g a + (p - a) * g b).
    { assert (0 <= (b - p) * (p - a) * (dr - dl)) by (apply Rmult_le_pos; nra). nra. }
    destruct (Rle_dec m p).
    - pose proof (convex_three_points a m p CL) as T. cbv beta in T.
      rewrite <- !L in T by (easy || lra).
      specialize (T ltac:(intuition lra) ltac:(intuition lra) ltac:(lra)).
      apply (Rmult_le_reg_l (p - a)); [lra|].
      generalize (Rmult_le_compat_l (b - a) _ _ ltac:(lra) T) (Rmult_le_compat_l (m - a)
        _ _ ltac:(lra) K). lra.
    - pose proof (convex_three_points p m b CR) as T. cbv beta in T.
      rewrite <- !R in T by (easy || lra).
      specialize (T ltac:(intuition lra) ltac:(intuition lra) ltac:(lra)).
      apply (Rmult_le_reg_l (b - p)); [lra|].
      generalize (Rmult_le_compat_l (b - a) _ _ ltac:(lra) T) (Rmult_le_compat_l (b - m)
        _ _ ltac:(lra) K). lra. }
  intros a b s A B [S T]. unfold chord. destruct (Rtotal_order a b) as [O|[<-|O]].
  - apply (Rmult_le_reg_l (b - a)); [lra|]. generalize (H a ((1 - s) * a + s * b)
      b A B ltac:(nra)). lra.
  - replace (_ * a + _) with a by ring. lra.
  - apply (Rmult_le_reg_l (a - b)); [lra|]. generalize (H b ((1 - s) * a + s * b)
      a B A ltac:(nra)). lra.
Qed.
