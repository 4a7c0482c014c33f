# For openEuler. --with urma adds the parts that are built against the host's UMDK.
# The MPI module is for Open MPI, or with --define 'mpi mpich' for MPICH.
%bcond_with urma
%bcond_without mpi
%{!?mpi: %global mpi openmpi}
%global mpicc %(PATH=%{_libdir}/%{mpi}/bin command -v mpicc || echo mpicc.%{mpi})
%bcond_without wireshark
%{!?_unitdir: %global _unitdir /usr/lib/systemd/system}
%global folders PREFIX=%{_prefix} LIBDIR=%{_libdir} UNITDIR=%{_unitdir} RUNPATH= MPICC=%{?with_mpi:%{mpicc}}
%global wireshark_dir %(dirname "$(dirname "$(pkg-config --variable=plugindir wireshark)")")

Name:           ubtools
Version:        0.2.0
Release:        1%{?dist}
Summary:        Tools for the UnifiedBus interconnect
# The program ubtools links GNU Readline.
License:        MIT AND GPL-3.0-or-later
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make pkgconf libpcap-devel zlib-devel json-c-devel glib2-devel
BuildRequires:  uthash-devel readline-devel ncurses-devel fuse3-devel
BuildRequires:  libarchive-devel expat-devel uchardet-devel nettle-devel sqlite-devel
BuildRequires:  (libisal-devel or libisa-l-devel)
%if %{with wireshark}
BuildRequires:  wireshark-devel >= 3.4
%endif
%if %{with mpi}
BuildRequires:  %{mpi}-devel
%endif
%if %{with urma}
BuildRequires:  umdk-urma-devel
%endif
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description
Topology, configuration and health (ubtools), latency and bandwidth (ubping,
ubperf), live counters (ubtop), a packet decoder (ubdump), and a fabric in
software on which to try them (soft-ub).

%package libs
Summary:        Library for the UnifiedBus interconnect
License:        MIT
# Loaded when a file needs them, so rpm does not find them by itself.
Requires:       libarchive%{?_isa} uchardet%{?_isa} sqlite%{?_isa}

%description libs
It decodes and builds UnifiedBus packets and configuration spaces, analyses
captures, and reads and judges fabrics.

%package devel
Summary:        Headers for libubtools
License:        MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The headers and the pkg-config file of libubtools.

%if %{with wireshark}
%package wireshark
Summary:        UnifiedBus dissector for Wireshark
License:        GPL-2.0-or-later

%description wireshark
The dissector with its analysis, a profile, and a capture interface for the
links of soft-ub.
%endif

%if %{with mpi}
%package %{mpi}
Summary:        Running ubping and ubperf under the launcher of %{mpi}
License:        MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
Requires:       %{mpi}

%description %{mpi}
The module with which ubping and ubperf test a whole cluster under mpirun or srun.
%endif

%if %{with urma}
%package urma
Summary:        The hardware data path of ubping and ubperf, and a software URMA provider
License:        MIT
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
# liburma's ABI changes under one soname.
Requires:       umdk-urma-lib = %(rpm -q --qf '%%{version}-%%{release}' umdk-urma-devel)

%description urma
The module behind -S hw in ubping and ubperf, and the provider of soft-ub exec.
%endif

%prep
%setup -q

%build
export CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}"
%make_build %{folders} V=1

%install
%make_install %{folders}
rm -r %{buildroot}%{_datadir}/doc/ubtools
%if %{without urma}
rm -rf %{buildroot}%{_libdir}/ubtools/{urma.so,softub}
%endif
%if %{without wireshark}
rm -rf %{buildroot}%{_datadir}/wireshark %{buildroot}%{wireshark_dir}/{plugins,extcap}
%endif

%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%doc README.md README.zh-CN.md CHANGELOG.md docs
%{_bindir}/*
%{_unitdir}/*
%{_mandir}/man1/*
%{_mandir}/man7/*
%{_datadir}/ubtools
%{_datadir}/bash-completion/completions/*
%{_datadir}/fish/vendor_completions.d/*
%{_datadir}/zsh/site-functions/*

%files libs
%license LICENSE
%{_libdir}/libubtools.so.1

%files devel
%doc examples
%{_includedir}/ubtools
%{_libdir}/libubtools.so
%{_libdir}/pkgconfig/libubtools.pc
%{_mandir}/man3/*

%if %{with wireshark}
%files wireshark
%license dissector/LICENSE
%{wireshark_dir}/plugins/*/epan/ub.so
%{wireshark_dir}/extcap/soft-ub-extcap
%{_datadir}/wireshark/profiles/UB
%endif

%if %{with mpi}
%files %{mpi}
%dir %{_libdir}/ubtools
%{_libdir}/ubtools/mpi.so
%endif

%if %{with urma}
%files urma
%dir %{_libdir}/ubtools
%{_libdir}/ubtools/urma.so
%{_libdir}/ubtools/softub
%endif

%changelog
* Thu Dec 31 2026 The ubtools authors - 0.2.0-1
- CHANGELOG.md has what is new, and the steps for upgrading.
